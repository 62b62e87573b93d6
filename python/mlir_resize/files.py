"""Writes a file without risking the one that exists."""

import os
import shutil
import tempfile
from pathlib import Path

from mlir_resize.outcome import ResizeError


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    try:
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise ResizeError(f"cannot write {path}: {error.strerror}") from None
