"""The ops around a resize that can be lowered together with it. Nothing here changes the IR."""

from collections.abc import Iterator

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.frontends.neighbours.chain import Chain
from mlir_resize.frontends.neighbours.quantised import quantisers_around
from mlir_resize.torch_ir.types import most_refined, op_name, producer
from resize_core.region import Region
from resize_core.spec import Resize


def chains_around(op: ir.Operation, resize: Resize, quantised: bool) -> Iterator[Chain]:
    """The chains that could stand for the resize `op`, the best first. The last is `op` alone."""
    if quantised and (found := quantisers_around(op)):
        ops = found.dequantize, op, found.quantize
        yield Chain(Region(resize, found.change), op, (found.dequantize.operands[0],), ops)
    yield Chain(Region(resize), op, (op.operands[0],), (op,))


def resize_behind(end: ir.Operation) -> ir.Operation | None:
    """The resize that may have a quantised chain, or the one of itself alone, that ends here."""
    if op_name(end) == "onnx.QuantizeLinear" and len(end.operands):
        op = producer(most_refined(end.operands[0]))
        return op if op is not None and quantisers_around(op) else None
    return end if frontends.is_resize(end) else None
