"""Reads the `aten.upsample_*` family: 13 ops, each plain, `.vec` and `_backward`."""

from torch_mlir import ir

from mlir_resize.read.resizes.aten import rules
from mlir_resize.read.resizes.aten.rules import Mode
from mlir_resize.read.resizes.signature import Signature
from mlir_resize.torch_ir.operands import is_none
from mlir_resize.torch_ir.types import op_name
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, is_known
from resize_core.spec import Resize

_MODES = {
    **{f"upsample_nearest{n}d": Mode("nearest", n) for n in (1, 2, 3)},
    **{f"_upsample_nearest_exact{n}d": Mode("nearest-exact", n) for n in (1, 2, 3)},
    "upsample_linear1d": Mode("linear", 1),
    "upsample_bilinear2d": Mode("linear", 2),
    "upsample_trilinear3d": Mode("linear", 3),
    "upsample_bicubic2d": Mode("cubic", 2),
    "_upsample_bilinear2d_aa": Mode("linear", 2, antialias=True),
    "_upsample_bicubic2d_aa": Mode("cubic", 2, antialias=True),
    "_upsample_lanczos2d_aa": Mode("lanczos", 2, antialias=True),
}
OVERLOADS = {
    f"aten.{name}{variant}": (mode, variant)
    for name, mode in _MODES.items()
    for variant in ("", ".vec", "_backward")
}


def read(op: ir.Operation, signature: Signature) -> Resize:
    mode, variant = OVERLOADS[op_name(op)]
    rules.check_rank(signature, mode)
    scale_names = ["scales"] if mode.dimensions == 1 else ["scales_d", "scales_h", "scales_w"]
    scale_names = scale_names[-mode.dimensions :]
    names = [
        "output_size",
        *(["input_size"] if variant == "_backward" else []),
        *([] if mode.is_nearest else ["align_corners"]),
        *(["scale_factors"] if variant == ".vec" else scale_names),
    ]
    if len(op.operands) != len(names) + 1:
        raise MatchFailure(
            f"takes the input and then {', '.join(names)}, but has {len(op.operands)} operands"
        )
    given, operands = dict(zip(names, list(op.operands)[1:], strict=True)), signature.operands

    def optional(name: str, kind: str) -> list[Quantity] | None:
        return None if is_none(given[name]) else operands.numbers(given[name], kind, name)

    aligned = not mode.is_nearest and operands.constant(
        given["align_corners"], "bool", "align_corners"
    )
    if variant == ".vec":
        sizes, factors = optional("output_size", "int"), optional("scale_factors", "float")
        return rules.by_size_or_scale(
            signature, mode, sizes, factors, aligned, ("output_size", "scale_factors")
        )

    output_size = operands.numbers(given["output_size"], "int", "output_size")
    scales = [_optional_scale(signature, given[name], name) for name in scale_names]
    if variant == "_backward":
        input_size = operands.numbers(given["input_size"], "int", "input_size")
        return rules.gradient(signature, mode, output_size, input_size, scales, aligned)
    return rules.forward(signature, mode, output_size, scales, aligned, "output_size")


def _optional_scale(signature: Signature, value: ir.Value, name: str) -> Quantity | None:
    """PyTorch takes a scale that is not positive for none."""
    scale = 0 if is_none(value) else signature.operands.number(value, "float", name)
    return None if is_known(scale) and not scale > 0 else signature.scale(scale, name)
