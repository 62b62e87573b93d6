"""A saved model: a plain IREE module whose functions carry their types as reflection."""

import io
import json
import os
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlir_resize.outcome import ResizeError
from mlir_resize.runtime.device import IREE_ERRORS, cause
from mlir_resize.runtime.hardware import Hardware
from mlir_resize.runtime.model import CompiledModel
from mlir_resize.runtime.session import Parameters
from mlir_resize.runtime.signature import FunctionType

KEY = "mlir_resize.function"
_VERSION = 1


def described(number: int, type_: FunctionType, hardware: Hardware) -> str:
    """What goes under `KEY` on the function of this number."""
    return json.dumps(
        {"version": _VERSION, "number": number, **type_.to_json(), **asdict(hardware)}
    )


def load(
    path: str | os.PathLike[str],
    *,
    driver: str | None = None,
    parameters: Parameters | None = None,
    threads: int | None = None,
) -> CompiledModel:
    """Reads what `CompiledModel.save` wrote, or any other module that IREE has compiled."""
    try:
        vmfb = Path(path).read_bytes()
    except OSError as error:
        raise ResizeError(f"cannot read {path}: {error.strerror}") from None
    try:
        notes = _notes_in(vmfb)
        hardware = next((_hardware(each) for each in notes.values() if each), None)
        functions = {name: each and FunctionType.from_json(each) for name, each in notes.items()}
    except (*IREE_ERRORS, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise ResizeError(
            f"{path} is no whole IREE module; it is cut off, damaged or another kind of file "
            f"({cause(error)})"
        ) from None
    if not functions:
        raise ResizeError(f"{path} has no function to call")
    default = hardware.device if hardware and hardware.device != "cpu" else "local-task"
    return CompiledModel(
        vmfb,
        functions,
        (),
        driver or default,
        platform=hardware,
        parameters=parameters,
        threads=threads,
    )


def _notes_in(vmfb: bytes) -> dict[str, Any]:
    import iree.runtime as rt

    # A module is a ZIP file too. IREE ignores its checksums, and would run damaged code.
    if vmfb.startswith(b"PK") and (member := zipfile.ZipFile(io.BytesIO(vmfb)).testzip()):
        raise ValueError(f"{member} has the wrong checksum")
    module = rt.VmModule.copy_buffer(rt.VmInstance(), vmfb)
    every = {
        name: json.loads(module.lookup_function(name).reflection.get(KEY, "null"))
        for name in module.function_names
    }
    # IREE adds functions of its own, such as `__init`, and a twin `f$async` of each function `f`.
    twins = {f"{name}$async" for name in every}
    notes = {
        name: note
        for name, note in every.items()
        if name not in twins and (note or not name.startswith("__"))
    }
    if any(each and each["version"] > _VERSION for each in notes.values()):
        raise ResizeError(
            "the model was saved by a later release of mlir-resize; upgrade to load it"
        )
    return dict(sorted(notes.items(), key=lambda item: item[1]["number"] if item[1] else 0))


def _hardware(note: dict[str, Any]) -> Hardware:
    lists = tuple(note["extensions"]), tuple(note["subgroups"])
    return Hardware(note["device"], note["chip"], note["triple"], *lists)
