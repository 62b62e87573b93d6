"""What happens to a resize's result."""

from torch_mlir import ir

from mlir_resize.torch_ir.types import op_name

_ELEMENTWISE = {
    *(f"onnx.{name}" for name in ("Add", "Sub", "Mul", "Div", "Sum")),
    *(f"aten.{name}.Tensor" for name in ("add", "sub", "mul", "div")),
}


def only_user(op: ir.Operation) -> ir.Operation | None:
    """Looks past casts that only change what is known of the shape."""
    uses = list(op.result.uses)
    if len(uses) != 1:
        return None
    user = uses[0].owner.operation
    return only_user(user) if user.name == "torch.tensor_static_info_cast" else user


def feeds_elementwise_op(op: ir.Operation) -> bool:
    user = only_user(op)
    return user is not None and op_name(user) in _ELEMENTWISE
