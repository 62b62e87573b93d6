"""Moves whole tensors between their stored type and f32."""

from mlir_resize.builder.elements import stored_type
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import scalar_type
from mlir_resize.targets.tosa import ops
from resize_core.elements import Element


def widen(x: Tensor, element: Element) -> Tensor:
    if element.kind == "unsigned" and not x.value.is_float:
        # TOSA's integers are signed.
        x = ops.binary("bitwise_and", ops.cast(x, scalar_type("i32")), element.range[1])
    return ops.cast(x, scalar_type("f32"))


def narrow(x: Tensor, element: Element) -> Tensor:
    """Integers round half up and saturate."""
    if not element.is_float and x.value.is_float:
        x = ops.op("floor", [ops.binary("add", x, 0.5)], x.shape, x.element)
        x = ops.cast(ops.clamped(x, *element.range), scalar_type("i32"))
    return ops.cast(x, stored_type(element))
