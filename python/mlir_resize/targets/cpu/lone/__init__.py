"""The heavy ops that no network and no chain has taken. Each gets a kernel of its own."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Graph, Node
from mlir_resize.targets.cpu.lone import attention, linear, norm, softmax
from mlir_resize.targets.cpu.shared import Shared
from mlir_resize.targets.plan import Group
from mlir_resize.torch_ir.upstream import blaming
from resize_core.failure import MatchFailure

PLANNERS: dict[type, Callable[[Node, Any, Shared], Group]] = {
    records.Softmax: softmax.plan,
    records.Norm: norm.plan,
    records.Linear: linear.plan,
    records.Attention: attention.plan,
}


def planned(
    graph: Graph, takes_products: bool, shared: Callable[[ir.Operation], Shared]
) -> Iterator[Group]:
    for node in graph.nodes:
        # IREE computes only once what is the same in every call, unless a kernel does it.
        is_left = node.is_claimed or all(each.is_fixed for each in node.inputs)
        plan = None if is_left else PLANNERS.get(type(node.record))
        if (
            plan
            and (takes_products or plan is not linear.plan)
            and (function := _function_of(node.op))
        ):
            with blaming(node.op), suppress(MatchFailure):
                group = plan(node, node.record, shared(function))
                for each in group.nodes:
                    each.is_claimed = True
                yield group


def _function_of(op: ir.Operation | None) -> ir.Operation | None:
    """This gives nothing inside an ONNX If or Scan, which torch-mlir converts only as it is."""
    if op is None or (op := op.parent) is None or op.name == "torch.operator":
        return None
    return op if op.name == "func.func" else _function_of(op)
