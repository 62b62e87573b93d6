"""Finds the nodes of a graph that our passes would take in, by running them on a trial part."""

import operator
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch_mlir import ir

from mlir_resize.api import lower_own_ops
from mlir_resize.dynamo.parts import Part
from mlir_resize.graph.nodes import Role
from mlir_resize.read import aten_ops
from mlir_resize.read.table import ROLES
from mlir_resize.torch_ir.types import op_name
from mlir_resize.torch_ir.upstream import ops_in

# How many ops away from a resize a neighbour is still looked for.
_REACH = 24
# PyTorch's own kernels are as good for the ops that are right without us.
_ROOTS = {name for name, role in ROLES.items() if role not in (Role.CONVOLUTION, Role.SELECTION)}
_LITERALS = ("aten.scalar_tensor",)
_HELPERS = ("torch.constant.", "torch.prim.", "torch.vtensor.")


def _name(node: Any) -> str:
    return str(node.target).removesuffix(".default") if node.op == "call_function" else ""


def is_root(node: Any) -> bool:
    return _name(node) in _ROOTS


def nodes_that_gain(graph: Any, options: Mapping[str, Any]) -> set[Any]:
    if not (near := _near_resizes(graph)):
        return set()
    module = Part.of_nodes([node for node in graph.nodes if node in near]).to_mlir()
    before = _ops_of(module)
    with warnings.catch_warnings(action="ignore"):
        lower_own_ops(module, **options)
    gone = {name for name, *_ in before - _ops_of(module)}
    chosen = {node for node in near if node.name in gone}
    chosen |= {user for node in chosen for user in node.users if user.target is operator.getitem}
    chosen |= {node for node in near if _name(node) in _LITERALS and chosen.issuperset(node.users)}
    return _without_outgoing_views(chosen, graph)


def _near_resizes(graph: Any) -> set[Any]:
    frontier = near = {node for node in graph.nodes if is_root(node) and _can_be_imported(node)}
    for _ in range(_REACH):
        around = {each for node in frontier for each in (*node.users, *node.all_input_nodes)}
        frontier = {node for node in around - near if _is_listed(node) and _can_be_imported(node)}
        near = near | frontier
    # A tuple cannot leave a part, so the nodes that take one apart go with it.
    return near | {user for node in near for user in node.users if user.target is operator.getitem}


def _is_listed(node: Any) -> bool:
    return _name(node) in aten_ops.ROWS or _name(node) in _LITERALS


def _can_be_imported(node: Any) -> bool:
    values = [each.meta.get("val") for each in (node, *node.all_input_nodes)]
    return all(map(_is_plain, torch.utils._pytree.tree_leaves(values)))


def _is_plain(value: Any) -> bool:
    if not isinstance(value, torch.Tensor):
        return isinstance(value, int | torch.SymInt) and not isinstance(value, bool)
    is_real = not (value.is_complex() or value.is_quantized or "float8" in str(value.dtype))
    is_empty = any(isinstance(length, int) and length == 0 for length in value.shape)
    return value.device.type == "cpu" and value.layout == torch.strided and is_real and not is_empty


def _ops_of(module: ir.Module) -> set[tuple[str, ...]]:
    """A convolution that has moved keeps its place and its name, but gets other types.

    Over a concatenation, what stays of it differs in its operands alone.
    """
    return {
        (op.location.name_str, op_name(op), *(str(x.type) for x in (*op.operands, *op.results)))
        for op in ops_in(module.operation)
        if isinstance(op.location, ir.NameLoc) and not op.name.startswith(_HELPERS)
    }


def _without_outgoing_views(chosen: set[Any], graph: Any) -> set[Any]:
    """A view costs PyTorch nothing, and only there keeps its strides and its base."""
    for node in reversed(graph.nodes):
        if getattr(node.target, "is_view", False) and not chosen.issuperset(node.users):
            chosen.discard(node)
    return chosen
