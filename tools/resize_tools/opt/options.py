"""Our passes by name, with their options spelled as in `mlir-opt`."""

import dataclasses
import re

from mlir_resize import ResizeError
from mlir_resize.passes.base import Lowering, name_of
from mlir_resize.passes.registry import PASSES, PIPELINES, ResizeToTosaPipeline

_MAX_LISTED = 6
_BOOLS = {"": True, "true": True, "1": True, "false": False, "0": False}


def _spelt(field: dataclasses.Field[object]) -> str:
    return field.name.replace("_", "-")


def create_pass(name: str, options: str) -> Lowering:
    """`options` is as in `strategy=conv strict`."""
    defaults = {_spelt(field): field.default for field in dataclasses.fields(PASSES[name])}
    values: dict[str, object] = {}
    for option in filter(None, re.split(r"[\s,]+", options.strip("{} "))):
        key, _, text = option.partition("=")
        text = text.strip("\"'")
        if key not in defaults:
            raise ResizeError(f"{name} has no option {key!r}; it has {', '.join(defaults)}")
        if not isinstance(defaults[key], bool):
            values[key] = int(text) if text.isdecimal() and defaults[key] is not None else text
        elif text.lower() in _BOOLS:
            values[key] = _BOOLS[text.lower()]
        else:
            raise ResizeError(f"{name}: option {key!r} must be true or false, but is {text!r}")
    try:
        return PASSES[name](**{k.replace("-", "_"): v for k, v in values.items()})  # type: ignore[arg-type]
    except ValueError as error:
        raise ResizeError(f"{name}: {error}") from None


def describe_passes() -> str:
    lines = ["passes, with options as in --convert-resize-to-tosa='strategy=conv strict':"]
    for lowering in PASSES.values():
        lines += [f"  --{lowering.NAME}", f"      {lowering.__doc__}"]
        for field in dataclasses.fields(lowering):
            others = ("true", "false") if isinstance(field.default, bool) else ("NAME",)
            values = lowering.choices().get(field.name, others)
            values = ("NAME",) if len(values) > _MAX_LISTED else values
            values = tuple(each for each in values if each is not None)
            spelling = f"{_spelt(field)}={'|'.join(map(str, values))}"
            lines.append(f"      {spelling:36}(default {str(field.default).lower()})")
    lines += ["", "The stages of the pipelines:"]
    pipelines = [each() for each in PIPELINES.values()] + [ResizeToTosaPipeline(npu="ethos-u55")]
    for name, stage in {name_of(x): x for each in pipelines for x in each.stages()}.items():
        lines.append(f"  {name:16}{stage.__doc__}")
    lines += [
        "",
        "With strict, a resize that cannot be lowered is an error and not a warning.",
        "With pools, adaptive average pools are lowered too, as every pipeline does.",
        "With fuse, so are the neighbours of a resize that gain by it.",
        "With convolutions, so are those convolutions that the target has a better form for.",
        "With samplers, so are grid samplers, affine grids and RoiAlign.",
        "With npu, a whole quantised model becomes integer-only TOSA for that chip.",
        "A form is copy, shuffle, plane, lookup, dot, computed or columns. All but the last may",
        "end in an order: -blended or -cached, and then -staged.",
        "The forms direct, winograd-4x4, vnni, sdot and pmaddwd are about convolutions.",
        "Any other flag names a pass of MLIR or torch-mlir, such as --canonicalize.",
        "Passes run in the order given.",
    ]
    return "\n".join(lines)
