"""Keeps what a pipeline or `iree-compile` made on disk, so that the next process need not run it.

An entry is one file: the SHA-256 of its content, and then that content. It is written under another
name and renamed, so a reader sees all of it or nothing. The least recently used entries go first.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from mlir_resize.files import write_atomically
from mlir_resize.outcome import ResizeError

_SUFFIX = ".entry"
_DIGEST_BYTES = 32
_DEFAULT_MEGABYTES = 1024


_is_on = ContextVar("cache", default=True)


@contextmanager
def switched(is_on: bool) -> Iterator[None]:
    token = _is_on.set(is_on)
    try:
        yield
    finally:
        _is_on.reset(token)


def is_on() -> bool:
    return _is_on.get() and _limit() > 0


def cached(make: Callable[[], bytes], *key: bytes | str) -> bytes:
    """A cache that cannot be read or written only costs time, so that is no error."""
    if not is_on() or (folder := _folder()) is None:
        return make()
    parts = (_digest(each.encode() if isinstance(each, str) else each) for each in key)
    path = folder / (_digest(b"".join(parts)).hex() + _SUFFIX)
    with suppress(OSError):
        entry = path.read_bytes()
        if _digest(content := entry[_DIGEST_BYTES:]) == entry[:_DIGEST_BYTES]:
            with suppress(OSError):
                os.utime(path)
            return content
    content = make()
    if len(content) + _DIGEST_BYTES <= (limit := _limit()):
        with suppress(OSError, ResizeError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(path, _digest(content) + content)
            _trim(path.parent, limit)
    return content


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _folder() -> Path | None:
    """A user with no home folder, as in a container, has no cache."""
    import platformdirs

    if named := os.environ.get("MLIR_RESIZE_CACHE_DIR"):
        return Path(named)
    # Its early releases leave `~` in the path, and its later ones raise.
    with suppress(RuntimeError):
        if (folder := platformdirs.user_cache_path("mlir-resize")).is_absolute():
            return folder
    return None


def _limit() -> int:
    text = os.environ.get("MLIR_RESIZE_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not text.isdecimal():
        raise ResizeError(f"MLIR_RESIZE_CACHE_MB must be a whole number, but is {text!r}")
    return int(text) * 2**20


def _trim(folder: Path, limit: int) -> None:
    entries = []
    for path in folder.glob(f"*{_SUFFIX}"):
        # Another process may be trimming too.
        with suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        if (total := total + size) > limit:
            path.unlink(missing_ok=True)
