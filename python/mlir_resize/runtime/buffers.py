"""Keeps a model's buffers from one call to the next, since fresh pages cost more than a resize."""

from importlib.resources import files
from typing import Any

# IREE's own cap would also refuse the one buffer that a large model needs in every call. It keeps
# no new buffer once it holds its count of them either, so that count is put out of reach too.
ALLOCATOR = f"caching:*=*;*;{2**16}"
SPARE_BYTES = 128 * 2**20

_IREES_IMPORT, _OUR_IMPORT = b"hal.device.queue.alloca", b"own.device.queue.alloca"


class Budget:
    """Empties the cache once it has grown far past what the largest call has needed."""

    def __init__(self) -> None:
        self._allocated, self._largest = 0, 0
        self._in_use = 0
        """The bytes of the results that the caller still held when the cache was last emptied."""

    def after_a_call(self, allocator: Any) -> None:
        if fresh := allocator.statistics["device_bytes_allocated"] - self._allocated:
            self._allocated, self._largest = self._allocated + fresh, max(self._largest, fresh)
            spare = max(self._largest, SPARE_BYTES)
            if self._held(allocator) - self._in_use > self._largest + spare:
                allocator.trim()
                self._in_use, self._largest = self._held(allocator), fresh

    def _held(self, allocator: Any) -> int:
        return int(self._allocated - allocator.statistics["device_bytes_freed"])


def through_the_cache(vmfb: bytes) -> list[bytes]:
    """The modules to load, so that the last one takes its buffers from the device's cache.

    The threaded driver serves a module's requests past the cache, and maps each buffer of over
    64 MiB anew, which makes such a call three times as slow. IREE binds an import by its name
    alone, so the copy that is loaded imports the function of `allocation.mlir` instead.
    """
    if vmfb.count(_IREES_IMPORT) != 1:
        return [vmfb]
    allocation = files(__package__).joinpath("allocation.vmfb").read_bytes()
    return [allocation, vmfb.replace(_IREES_IMPORT, _OUR_IMPORT)]
