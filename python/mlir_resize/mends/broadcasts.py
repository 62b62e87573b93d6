"""ONNX broadcasts a dynamic length that turns out to be 1. torch-mlir then reads out of bounds."""

from collections.abc import Mapping
from itertools import zip_longest

from torch_mlir import ir

from mlir_resize.mends.formulas import formula, numbers_in
from mlir_resize.outcome import Place
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.lengths import Length, as_argument, larger, require_equal, static
from mlir_resize.torch_ir.operands import Operands
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import TensorType, family, most_refined, op_name, producer

BROADCASTING = tuple(
    f"aten.{name}"
    for names in (
        "add sub mul div pow remainder fmod maximum minimum where prelu matmul eq ne lt le gt ge",
        "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor",
    )
    for name in names.split()
)
_RULE = "broadcasts no dynamic length; if it is 1, declare it so or fix the input shapes"


def _stretched(x: TorchTensor, axis: int, length: Length) -> TorchTensor:
    """Broadcasts an axis to `length`, whether it has that length already or has length 1."""
    own = x.length(axis)
    require_equal(
        (own - 1) * (own - length), 0, "a length is neither 1 nor the one to broadcast to"
    )
    return x.taken(axis, TorchTensor.counting(length).clamped(None, own - 1))


@formula
def onnx_expand(x: TorchTensor, shape: TorchTensor) -> TorchTensor | None:
    """Either side of an axis may be the 1, and only `expand` sees which lengths are the same."""
    if None not in x.shape:
        return None
    lengths: list[Length] = []
    for own, wanted in zip_longest(x.lengths[::-1], numbers_in(shape, "shape")[::-1], fillvalue=1):
        decides = static(own) not in (1, None) or static(wanted) == 1
        lengths.append(
            own if decides else wanted if static(own) or static(wanted) else larger(own, wanted)
        )
    return x.expanded(lengths[::-1])


@formula
def expand(x: TorchTensor, lengths: list[Length], *_: bool) -> TorchTensor | None:
    """A gather is slow, so only an input is stretched, or a tensor that gets a static length."""
    operands, result = Operands(), x
    own = operands.shape(x.value) or []
    for axis, length in zip(reversed(range(x.rank)), reversed(lengths), strict=False):
        value = as_argument(length)
        wanted = value if isinstance(value, int) else operands.number(value, "int", "size")
        if x.shape[axis] is not None or wanted is own[axis] or value == -1:
            continue
        if isinstance(length, int) or producer(x.value) is None:
            result = _stretched(result, axis, length)
        else:
            require_equal(x.length(axis), length, f"onnx.Expand {_RULE}")
    return None if result is x else result.expanded(lengths)


def check_lengths(op: ir.Operation, origins: Mapping[Place, str]) -> bool:
    """An input is stretched to a static length. Any other length is checked at run time."""
    types = {n: TensorType.of(most_refined(x)) for n, x in enumerate(op.operands)}
    shapes = {number: each.shape for number, each in types.items() if each and each.shape}
    if len(shapes) < 2 or not any(None in shape for shape in shapes.values()):
        return False
    name = origins.get(Place.of(op.location), op_name(op))
    operands = list(op.operands)
    is_product = family(op_name(op)) == "aten.matmul"
    first = 3 if is_product else 1
    with ops.before(op):
        for axis in range(-first, -1 - max(map(len, shapes.values())), -1):
            lengths = {n: s[axis] for n, s in shapes.items() if len(s) >= -axis and s[axis] != 1}
            if len({op.operands[n] for n in lengths}) < 2 or None not in lengths.values():
                continue
            leader = max(lengths, key=lambda number: lengths[number] or 0)
            wanted = TorchTensor(op.operands[leader]).length(axis)
            for number in (n for n, length in lengths.items() if length is None and n != leader):
                x = TorchTensor(op.operands[number])
                if isinstance(wanted, int) and producer(most_refined(operands[number])) is None:
                    op.operands[number] = _stretched(x, x.axis(axis), wanted).value
                else:
                    require_equal(x.length(axis), wanted, f"{name} {_RULE}")
                    if is_product and isinstance(wanted, int):
                        op.operands[number] = _stated(x, x.axis(axis), wanted)
    return True


def _stated(x: TorchTensor, axis: int, length: int) -> ir.Value:
    """torch-mlir emits invalid IR for a product whose batches are static on one side alone."""
    shape = (*x.shape[:axis], length, *x.shape[axis + 1 :])
    return ops.as_type(x.value, TensorType(shape, x.element).to_ir())
