"""Moves whole tensors between their stored type and f32."""

from mlir_resize.builder.casts import stored_type
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import float_type, int_type
from mlir_resize.targets.tosa import ops
from resize_core.elements import Element


def widen(x: Tensor, element: Element) -> Tensor:
    if element.kind == "unsigned" and not x.value.is_float:
        # TOSA's integers are signed.
        x = ops.binary("bitwise_and", ops.cast(x, int_type(32)), element.range[1])
    return ops.cast(x, float_type())


def narrow(x: Tensor, element: Element) -> Tensor:
    """Integers round half up and saturate."""
    if not element.is_float and x.value.is_float:
        x = ops.op("floor", [ops.binary("add", x, 0.5)], x.shape, x.element)
        x = ops.cast(ops.clamped(x, *element.range), int_type(32))
    return ops.cast(x, stored_type(element))
