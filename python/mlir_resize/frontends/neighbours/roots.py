"""The ops around which a chain can form."""

from collections.abc import Iterable

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.frontends.neighbours import aten_ops, onnx_ops, records, samplers, table
from mlir_resize.frontends.neighbours.convolutions import out_shape
from mlir_resize.frontends.neighbours.operand import Operand
from mlir_resize.frontends.operands import Operands
from mlir_resize.torch_ir.types import op_name

CONVOLUTIONS = frozenset(
    ["onnx.Conv", "onnx.ConvTranspose", *(n for n in aten_ops.ROWS if n.startswith("aten.conv"))]
)
SAMPLERS = frozenset([*aten_ops.SAMPLERS, *onnx_ops.SAMPLERS])


def is_sampler(op: ir.Operation) -> bool:
    return op_name(op) in SAMPLERS


def makes_a_grid(op: ir.Operation) -> bool:
    return is_sampler(op) and "affine" in op_name(op).lower()


def is_convolution(op: ir.Operation) -> bool:
    return op_name(op) in CONVOLUTIONS


def is_transposed(op: ir.Operation) -> bool:
    """Also true of one that cannot be read, if its name says so."""
    if not is_convolution(op):
        return False
    record = table.find(op, records.Convolution)
    return record.taps[0].transposed if record else "transpose" in op_name(op).lower()


def is_root(op: ir.Operation) -> bool:
    return frontends.is_resize(op) or is_convolution(op) or is_sampler(op)


def resamples(op: ir.Operation) -> bool:
    """Whether a user would come to us for it."""
    return is_root(op) or table.find(op, records.Shuffle) is not None


def read_convolution(op: ir.Operation) -> records.Convolution:
    record = table.read(op)
    assert isinstance(record, records.Convolution)
    return record


def read_sampler(op: ir.Operation) -> samplers.Checked:
    record = table.read(op)
    assert isinstance(record, records.Sampler)
    return samplers.Checked(op, record, Operands())


def describe_sampler(op: ir.Operation) -> str:
    read = read_sampler(op).sampler
    return f"{read.element.name} {joined(read.in_shape)} → {joined(read.shape)}; {read.sampling}"


def joined(numbers: Iterable[object]) -> str:
    return "×".join("?" if n is None else str(n) for n in numbers)


def describe_convolution(op: ir.Operation) -> str:
    record = read_convolution(op)
    taps = record.taps

    words = ["transposed"] * taps[0].transposed + [joined(each.count for each in taps)]
    for name in ("stride", "dilation"):
        if max(numbers := [getattr(each, name) for each in taps]) > 1:
            words.append(f"{name} {joined(numbers)}")
    words += [f"in {record.groups} groups"] * (record.groups > 1)
    shapes = Operand("input", record.input).shape, out_shape(record, op.result)
    return f"{' '.join(words)}, {' → '.join(map(joined, shapes))}"
