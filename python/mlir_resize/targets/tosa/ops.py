"""TOSA 1.0 ops on static tensors. An op that would change nothing is not emitted."""

import math
from collections.abc import Sequence

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import (
    Type,
    Value,
    dense,
    emit,
    index_type,
    int_type,
    integer,
    pooled,
    scalar_attribute,
    tensor_type,
)
from resize_core.quantisation import multiplier_and_shift
from resize_core.quantities import Quantity
from resize_core.tables import Array


def op(
    name: str,
    operands: Sequence[Tensor | Value],
    shape: Sequence[Quantity],
    element: Type,
    **attributes: ir.Attribute,
) -> Tensor:
    values = [operand.value if isinstance(operand, Tensor) else operand for operand in operands]
    result = emit(f"tosa.{name}", values, tensor_type(shape, element), **attributes)
    return Tensor(result, tuple(shape))


def enum(kind: str, case: str) -> ir.Attribute:
    return ir.Attribute.parse(f"#tosa.{kind}<{case}>")


def const(array: Array) -> Tensor:
    attribute = dense(array)
    return Tensor(pooled("tosa.const", attribute, attribute.type, "values"), array.shape)


def splat(number: float, element: Type, shape: Sequence[Quantity] = (1,)) -> Tensor:
    type_ = tensor_type(shape, element)
    attribute = ir.DenseElementsAttr.get_splat(type_, scalar_attribute(number, element))
    return Tensor(pooled("tosa.const", attribute, type_, "values"), tuple(shape))


def const_shape(items: Sequence[Quantity]) -> Value:
    attribute = ir.DenseElementsAttr.get(np.array(items, np.int64), type=index_type())
    return pooled(
        "tosa.const_shape", attribute, ir.Type.parse(f"!tosa.shape<{len(items)}>"), "values"
    )


def reshaped(x: Tensor, shape: Sequence[Quantity]) -> Tensor:
    if tuple(shape) == x.shape:
        return x
    return op("reshape", [x, const_shape(shape)], shape, x.element)


def around(x: Tensor, dimension: int) -> Tensor:
    """A view as [outer, length, inner]."""
    outer, inner = math.prod(x.shape[:dimension]), math.prod(x.shape[dimension + 1 :])
    return reshaped(x, (outer, x.shape[dimension], inner))


def transposed(x: Tensor, order: Sequence[int]) -> Tensor:
    shape = [x.shape[dimension] for dimension in order]
    return op("transpose", [x], shape, x.element, perms=ir.DenseI32ArrayAttr.get(list(order)))


def sliced(x: Tensor, dimension: int, start: int, length: int) -> Tensor:
    if length == x.shape[dimension]:
        return x
    starts = [start if d == dimension else 0 for d in range(len(x.shape))]
    shape = x.shape_with(dimension, length)
    return op("slice", [x, const_shape(starts), const_shape(shape)], shape, x.element)


def concatenated(parts: Sequence[Tensor], dimension: int) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    shape = parts[0].shape_with(dimension, sum(part.shape[dimension] for part in parts))
    return op("concat", parts, shape, parts[0].element, axis=integer(dimension, int_type(32)))


def tiled(x: Tensor, dimension: int, times: Quantity) -> Tensor:
    if times == 1:
        return x
    multiples = [times if d == dimension else 1 for d in range(len(x.shape))]
    shape = x.shape_with(dimension, x.shape[dimension] * times)
    return op("tile", [x, const_shape(multiples)], shape, x.element)


def cast(x: Tensor, element: Type) -> Tensor:
    return x if x.element == element else op("cast", [x], x.shape, element)


def binary(name: str, x: Tensor, y: Tensor | float, **attributes: ir.Attribute) -> Tensor:
    """An elementwise op whose second operand broadcasts."""
    if not isinstance(y, Tensor):
        y = splat(y, x.element, [1] * len(x.shape))
    shift = [splat(0, int_type(8))] if name == "mul" else []
    return op(name, [x, y, *shift], x.shape, x.element, **attributes)


def kept_where(mask: Array, x: Tensor, otherwise: float) -> Tensor:
    """Selects within a tensor of [outer, length, inner], by a mask along the length."""
    condition = cast(const(mask.astype(np.int8).reshape(1, -1, 1)), int_type(1))
    return op("select", [condition, x, splat(otherwise, x.element, (1, 1, 1))], x.shape, x.element)


def clamped(x: Tensor, low: float, high: float) -> Tensor:
    bounds = {
        "min_val": scalar_attribute(low, x.element),
        "max_val": scalar_attribute(high, x.element),
    }
    return op("clamp", [x], x.shape, x.element, **bounds)


def rescaled(
    x: Tensor, factor: float | Array, input_zero: int, output_zero: int, bits: int = 8
) -> Tensor:
    """`(x − input_zero) · factor + output_zero`, rounded half up and saturated to `bits`.

    An array holds a factor for each channel.
    """
    factors = np.ravel(factor)
    factors = factors[:1] if (factors == factors[0]).all() else factors
    multipliers, shifts = zip(*map(multiplier_and_shift, factors), strict=True)
    operands = [
        x,
        const(np.array(multipliers, np.int32)),
        const(np.array(shifts, np.int8)),
        splat(input_zero, x.element),
        splat(output_zero, int_type(bits)),
    ]
    no = ir.BoolAttr.get(False)
    return op(
        "rescale",
        operands,
        x.shape,
        int_type(bits),
        scale32=ir.BoolAttr.get(True),
        rounding_mode=enum("rounding_mode", "SINGLE_ROUND"),
        per_channel=ir.BoolAttr.get(len(factors) > 1),
        input_unsigned=no,
        output_unsigned=no,
    )
