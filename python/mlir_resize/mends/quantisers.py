"""Writes the quantisers of both frameworks out as arithmetic.

torch-mlir's own forms lose the sign of uint8 on TOSA, have no per-channel or f16 scales there, and
have blocked scales nowhere.
"""

from typing import Any

from mlir_resize.mends.formulas import Results, cast, formula
from mlir_resize.torch_ir.lengths import product
from mlir_resize.torch_ir.tensors import TorchTensor, where
from resize_core.elements import ELEMENTS

_STORED = ("si8", "ui8", "si16", "ui16", "si32")


def _spread(parameter: TorchTensor, x: TorchTensor, axis: int, block: int = 0) -> TorchTensor:
    """A scale or a zero point in f32, shaped to broadcast against `x`."""
    parameter = cast(parameter, "f32")
    if block:
        places = TorchTensor.counting(x.length(axis))
        blocks = places.apply("floor_divide.Scalar", block)
        return parameter.taken(x.axis(axis), blocks)
    if parameter.shape == (1,):
        return parameter.squeezed(0)
    return parameter.along(x.axis(axis), x.rank) if parameter.rank == 1 else parameter


def quantised(steps: TorchTensor, zero_point: TorchTensor | None, element: str) -> TorchTensor:
    """`steps` is the real value, divided by the scale."""
    levels = steps.apply("round")
    levels = levels if zero_point is None else levels + cast(zero_point, "f32")
    low, high = ELEMENTS[element].range
    return cast(levels.clamped(float(low), float(high)), element)


@formula
def quantize(
    x: TorchTensor,
    scale: TorchTensor,
    zero_point: TorchTensor | None = None,
    *,
    results: Results,
    axis: int = 1,
    block_size: int = 0,
    **_: int,
) -> TorchTensor | None:
    if results[0] is None or results[0].element not in _STORED:
        return None
    steps = cast(x, "f32") / _spread(scale, x, axis, block_size)
    zero_point = zero_point and _spread(zero_point, x, axis, block_size)
    return quantised(steps, zero_point, results[0].element)


@formula
def dequantize(
    x: TorchTensor,
    scale: TorchTensor,
    zero_point: TorchTensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> TorchTensor:
    steps = cast(x, "f32")
    steps = steps if zero_point is None else steps - _spread(zero_point, x, axis, block_size)
    return steps * _spread(scale, x, axis, block_size)


@formula
def quantize_dynamically(x: TorchTensor) -> list[TorchTensor]:
    flat = x.reshaped([product(x.lengths)])
    low = flat.reduced("amin", [0]).squeezed(0).clamped(None, 0.0)
    high = flat.reduced("amax", [0]).squeezed(0).clamped(0.0, None)
    scale = where(high.equals(low), 1.0, (high - low) / 255.0)
    zero_point = quantised(0.0 - low / scale, None, "ui8")
    return [quantised(x / scale, zero_point, "ui8"), scale, zero_point]


def _torch_parameters(x: TorchTensor, *given: Any) -> list[Any]:
    """The scale, the zero point and the bounds. Only an op for each channel names an axis."""
    scale, zero_point, *rest = given
    is_per_channel = isinstance(scale, TorchTensor) and scale.rank == 1 and scale.shape != (1,)
    axis = rest[0] if is_per_channel else 0
    return [
        _spread(n, x, axis) if isinstance(n, TorchTensor) else n or 0 for n in (scale, zero_point)
    ]


@formula
def torch_quantize(x: TorchTensor, *given: Any) -> TorchTensor:
    """PyTorch multiplies by the reciprocal of the scale."""
    scale, zero_point = _torch_parameters(x, *given)
    factor = scale.apply("reciprocal") if isinstance(scale, TorchTensor) else 1 / scale
    levels: TorchTensor = (x.to("f32") * factor).apply("round") + zero_point
    low, high = given[-3:-1]
    if isinstance(low, TorchTensor):
        return levels.apply("clamp.Tensor", low.to("f32"), high.to("f32"))
    return levels.clamped(float(low), float(high))


@formula
def torch_dequantize(x: TorchTensor, *given: Any) -> TorchTensor:
    scale, zero_point = _torch_parameters(x, *given)
    steps: TorchTensor = (cast(x, "f32") - zero_point) * scale
    return steps
