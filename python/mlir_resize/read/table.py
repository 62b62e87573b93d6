"""Reads one op into a record. What its table does not know to the letter, it does not read."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest

from torch_mlir import ir

from mlir_resize.graph.nodes import UNKNOWN, Record, Role
from mlir_resize.graph.records import Extremum, Moments, Norm, Pool, Resizing, Split, TopK
from mlir_resize.read import (
    aten_ops,
    further_ops,
    onnx_ops,
    resizes,
    selection_ops,
    transformer_ops,
)
from mlir_resize.read.operand import EdgeOf, Operand
from mlir_resize.read.readers import Row
from mlir_resize.read.resizes.aten import pools
from mlir_resize.torch_ir import attributes
from mlir_resize.torch_ir.lengths import LENGTH_READERS
from mlir_resize.torch_ir.operands import Operands, is_none
from mlir_resize.torch_ir.types import TensorType, family, op_name, producer
from resize_core.failure import MatchFailure

_ATEN = aten_ops.ROWS | further_ops.ATEN | selection_ops.ATEN | selection_ops.BY_A_MASK
_ATEN |= transformer_ops.ATEN
_ONNX = onnx_ops.ROWS | further_ops.ONNX | selection_ops.ONNX | transformer_ops.ONNX
_NEIGHBOURS = frozenset(map(family, (*aten_ops.ROWS, *onnx_ops.ROWS)))
_PRODUCT = re.compile(r"\.(b?mm|addmm|linear|gemm|einsum|conv(?!ert))|matmul", re.IGNORECASE)
ROLES = {
    **dict.fromkeys(resizes.NAMES, Role.RESIZE),
    **dict.fromkeys(pools.DIMENSIONS, Role.AREA),
    **dict.fromkeys([*aten_ops.CONVOLUTIONS, *onnx_ops.CONVOLUTIONS], Role.CONVOLUTION),
    **{
        name: Role.GRID if "affine" in name.lower() else Role.SAMPLER
        for name in (*aten_ops.SAMPLERS, *onnx_ops.SAMPLERS)
    },
    **dict.fromkeys([*selection_ops.ATEN, *selection_ops.ONNX], Role.SELECTION),
}
"""The ops that are ours, by name."""


@dataclass(frozen=True)
class Schema:
    """What the parameters of a row say of its op."""

    operands: tuple[str, ...]
    is_variadic: bool
    attributes: Mapping[str, inspect.Parameter]

    @staticmethod
    @cache
    def of(row: Row) -> "Schema":
        bound, every = getattr(row, "keywords", ()), inspect.signature(row).parameters.values()
        named = {each.name.removeprefix("_"): each for each in every if each.name not in bound}
        return Schema(
            tuple(name for name, each in named.items() if each.kind < each.KEYWORD_ONLY),
            any(each.kind == each.VAR_POSITIONAL for each in every),
            {name: each for name, each in named.items() if each.kind == each.KEYWORD_ONLY},
        )


def role_of(op: ir.Operation) -> Role:
    if (name := op_name(op)) in ROLES:
        return Role.OTHER if pools.is_global_mean(op) else ROLES[name]
    if name in selection_ops.BY_A_MASK and (items := producer(op.operands[1])):
        has_a_mask = any(str(each.type).endswith(("i1>", "ui8>")) for each in items.operands)
        return Role.SELECTION if has_a_mask else Role.OTHER
    if name in LENGTH_READERS:
        return Role.LENGTHS
    return Role.NEIGHBOUR if family(name) in _NEIGHBOURS else Role.OTHER


def is_product(op: ir.Operation) -> bool:
    """Whether the op is a convolution or a product of matrices, be it known or not."""
    return bool(_PRODUCT.search(op_name(op)))


def is_quantiser(op: ir.Operation) -> bool:
    name = op_name(op)
    return name.endswith("uantizeLinear") or name.startswith("quantized_decomposed.")


def split_behind(op: ir.Operation) -> ir.Operation | None:
    """PyTorch's splits give a list, so they are read at the op that unpacks it."""
    split = producer(op.operands[0]) if op.name == "torch.prim.ListUnpack" else None
    return split if split is not None and op_name(split) in further_ops.SPLITS else None


def read(op: ir.Operation, edge_of: EdgeOf) -> Record:
    if resizes.is_resize(op):
        resize = resizes.read(op, Operands(lambda value: edge_of(value).lengths))
        return Resizing(edge_of(op.operands[0]), resize)
    if op_name(op) in selection_ops.BY_A_MASK and role_of(op) is Role.OTHER:
        raise MatchFailure(UNKNOWN)
    split = split_behind(op)
    record = _by(further_ops.SPLITS[op_name(split)] if split else _row_of(op), split or op, edge_of)
    counts = (
        [len(record.gives)]
        if isinstance(record, Extremum)
        else [1 + isinstance(record, TopK | Moments)]
    )
    counts = [len(record.lengths)] if isinstance(record, Split) else counts
    # A max pool may give the indices of its maxima too, and a norm its moments.
    counts += [2] * isinstance(record, Pool) + [2, 3] * isinstance(record, Norm)
    results = list(op.results)[: 1 if isinstance(record, Norm) else None]
    if len(op.results) not in counts or not all(map(TensorType.of, results)):
        raise MatchFailure("its results are not the tensors that are known")
    return record


def _by(row: Row, op: ir.Operation, edge_of: EdgeOf) -> Record:
    schema, values = Schema.of(row), [None if is_none(each) else each for each in op.operands]
    # Only ONNX leaves its last operands out.
    may_lack = op_name(op).startswith("onnx.")
    count = len(values) if schema.is_variadic else len(schema.operands)
    if len(values) > count or (len(values) < count and not may_lack):
        raise MatchFailure(f"it has {len(values)} operands, where {count} are known")
    names = schema.operands * count if schema.is_variadic else schema.operands
    given = attributes.decoded(op, {name: onnx_ops.DECODERS[name] for name in schema.attributes})
    return row(
        *(Operand(name, value, edge_of) for name, value in zip_longest(names, values)),
        **{schema.attributes[name].name: value for name, value in given.items()},
    )


def _row_of(op: ir.Operation) -> Row:
    if (name := op_name(op)) in _ATEN:
        return _ATEN[name]
    if (by_opset := _ONNX.get(name)) is None:
        raise MatchFailure(
            f"this {'overload' if family(name) in _NEIGHBOURS else 'op'} is not known"
        )
    version = attributes.opset(op) or max(by_opset)
    if version < min(by_opset):
        raise MatchFailure(f"it is not known in opset {version}")
    return by_opset[max(since for since in by_opset if since <= version)]
