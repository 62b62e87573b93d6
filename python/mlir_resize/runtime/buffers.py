"""Keeps a model's buffers from one call to the next, since fresh pages cost more than a resize."""

import math
from collections.abc import Iterable
from typing import Any

from mlir_resize.runtime.signature import FunctionType

# IREE's own cap would also refuse the one buffer that a large model needs in every call. It keeps
# no new buffer once it holds its count of them either, so that count is put out of reach too.
ALLOCATOR = f"caching:*=*;*;{2**16}"
_SPARE_BYTES = 128 * 2**20
# The threaded driver maps a buffer of over 64 MiB anew in every call.
_POOLED_BYTES = 60 * 2**20

_ALLOCATION, _RELEASE = b"hal.device.queue.alloca", b"hal.device.queue.dealloca"
_OUR_MODULE = "own"


class Budget:
    """Empties the cache once it has grown far past what the largest call has needed."""

    def __init__(self, allocator: Any) -> None:
        self._allocator, self._allocated, self._largest = allocator, 0, 0
        self._in_use = 0
        """The bytes of the results that the caller still held when the cache was last emptied."""

    def after_a_call(self) -> None:
        if fresh := self._allocator.statistics["device_bytes_allocated"] - self._allocated:
            self._allocated, self._largest = self._allocated + fresh, max(self._largest, fresh)
            if self._held() - self._in_use > self._largest + max(self._largest, _SPARE_BYTES):
                self._allocator.trim()
                self._in_use, self._largest = self._held(), fresh

    def _held(self) -> int:
        return int(self._allocated - self._allocator.statistics["device_bytes_freed"])


def needs_the_cache(vmfb: bytes, types: Iterable[FunctionType | None]) -> bool:
    """The threaded driver reuses small results itself, which saves a few microseconds in a call."""
    is_small = all(each is not None and _result_bytes(each) <= _POOLED_BYTES for each in types)
    return vmfb.count(_ALLOCATION) == 1 and (_RELEASE in vmfb or not is_small)


def _result_bytes(type_: FunctionType) -> float:
    counts = [math.prod(math.inf if n is None else n for n in y.shape) for y in type_.outputs]
    return sum(n * y.element.bits / 8 for n, y in zip(counts, type_.outputs, strict=True))


def through_the_cache(vmfb: bytes, rt: Any, device: Any) -> tuple[bytes, list[Any]]:
    """A module that takes its buffers from the device's cache, and the modules that it then needs.

    The threaded driver serves a module's requests past the cache, and maps each large buffer anew.
    IREE binds an import by its name alone, so the copy that is loaded gets one of ours instead.
    """
    allocator = device.allocator
    placement = int(rt.MemoryType.DEVICE_LOCAL), int(rt.BufferUsage.DEFAULT)

    def allocate(_: object, *arguments: Any) -> Any:
        _, _, wait, signal, _, _, _, size, _ = arguments
        buffer = allocator.allocate_buffer(*placement, max(size, 1))
        if signal.isinstance(rt.HalFence):
            # Later work relies on the signal to come after earlier work. The bindings have no
            # working barrier, so a tiny allocation stands for one.
            earlier = wait.deref(rt.HalFence) if wait.isinstance(rt.HalFence) else []
            device.queue_alloca(1, earlier, signal.deref(rt.HalFence))
        return buffer.ref

    interface = rt.PyModuleInterface(_OUR_MODULE, lambda _: None)
    interface.export("device.queue.alloca", "0rIrrIiiII_r", allocate)
    renamed = _ALLOCATION.replace(b"hal", _OUR_MODULE.encode())
    return vmfb.replace(_ALLOCATION, renamed), [interface.create()]
