"""Runs a pipeline through the cache on disk, so that a module is lowered only once."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from torch_mlir import ir

import resize_core
from mlir_resize.compiler.cache import cached
from mlir_resize.compiler.platforms import bytecode
from mlir_resize.outcome import Outcome, Place, noting_warnings, warn
from mlir_resize.passes.pipelines import Pipeline
from mlir_resize.torch_ir.bridge import load_dialects

_PACKAGES = ("torch-mlir", "numpy")


def run(pipeline: Pipeline, module: ir.Module) -> tuple[list[Outcome], str]:
    """Lowers the module in place. Gives the outcomes, and a name for what the module has become."""
    source = hashlib.sha256(bytecode(module)).hexdigest()
    key, fresh = f"{source} {pipeline!r} {_our_code()}", list[list[Outcome]]()

    def lower() -> bytes:
        with noting_warnings() as warnings:
            fresh.append(pipeline.run(module))
        notes = {"warnings": warnings, "outcomes": list(map(_as_json, fresh[0]))}
        return json.dumps(notes).encode() + b"\0" + bytecode(module)

    text, _, lowered = cached(lower, key).partition(b"\0")
    if fresh:
        return fresh[0], key
    notes = json.loads(text)
    for message in notes["warnings"]:
        warn(message)
    load_dialects(module.context)
    pipeline.TARGET.declare(module.context)
    _take_over(module, ir.Module.parse(lowered, module.context))
    return list(map(_from_json, notes["outcomes"])), key


def _take_over(module: ir.Module, lowered: ir.Module) -> None:
    for op in list(module.body):
        op.erase()
    for op in list(lowered.body):
        module.body.append(op)


def _as_json(outcome: Outcome) -> dict[str, Any]:
    place = outcome.location
    return vars(outcome) | {"location": [place.name, place.line, place.column]}


def _from_json(fields: dict[str, Any]) -> Outcome:
    fields |= {name: tuple(fields[name]) for name in ("declined", "fused")}
    fields["location"] = Place(*fields["location"])
    return Outcome(**fields)


@cache
def _our_code() -> str:
    """A version would not tell one checkout from the next, so this reads the source itself."""
    from importlib.metadata import version

    digest = hashlib.sha256(" ".join(map(version, _PACKAGES)).encode())
    for package in (Path(__file__).parents[1], Path(resize_core.__file__).parent):
        for path in sorted(package.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
