"""Reads any op but a resize. What its table does not know to the letter, it does not read."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from typing import TypeVar

from torch_mlir import ir

from mlir_resize.frontends.onnx import attributes
from mlir_resize.frontends.operands import is_none
from mlir_resize.ops import aten_ops, further_ops, onnx_ops
from mlir_resize.ops.operand import Operand
from mlir_resize.ops.readers import Row
from mlir_resize.ops.records import Extremum, Pool, Record, Split, Take
from mlir_resize.torch_ir.types import TensorType, family, op_name, producer
from resize_core.failure import MatchFailure

R = TypeVar("R")

CLAIMED = "resize.claimed"
"""An op has this attribute from when its chain is planned until that is emitted."""
UNPACK = "prim.ListUnpack"
CONVOLUTIONS = frozenset([*aten_ops.CONVOLUTIONS, *onnx_ops.CONVOLUTIONS])
SAMPLERS = frozenset([*aten_ops.SAMPLERS, *onnx_ops.SAMPLERS])
AFFINE_GRIDS = frozenset(name for name in SAMPLERS if "affine" in name.lower())
_PRODUCT = re.compile(r"\.(b?mm|addmm|linear|gemm|einsum|conv(?!ert))|matmul", re.IGNORECASE)
_NEIGHBOURS = frozenset(map(family, (*aten_ops.ROWS, *onnx_ops.ROWS)))
_ATEN, _ONNX = aten_ops.ROWS | further_ops.ATEN, onnx_ops.ROWS | further_ops.ONNX
_NAMES = frozenset([*_ATEN, *_ONNX, UNPACK])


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


def is_claimed(op: ir.Operation) -> bool:
    return CLAIMED in op.attributes


def is_neighbour(op: ir.Operation) -> bool:
    """Whether the op may join a chain in some overload or opset, and none has claimed it."""
    return family(op_name(op)) in _NEIGHBOURS and not is_claimed(op)


def has(op: ir.Operation) -> bool:
    return (op_name(op) in _NAMES and not is_claimed(op)) or is_neighbour(op)


def is_product(op: ir.Operation) -> bool:
    """Whether the op is a convolution or a product of matrices, be it known or not."""
    return bool(_PRODUCT.search(op_name(op)))


def is_quantiser(op: ir.Operation) -> bool:
    name = op_name(op)
    return name.endswith("uantizeLinear") or name.startswith("quantized_decomposed.")


def read(op: ir.Operation) -> Record:
    split = producer(op.operands[0]) if op_name(op) == UNPACK else None
    is_split = split is not None and op_name(split) in further_ops.SPLITS
    record = _by(further_ops.SPLITS[op_name(split)], split) if is_split else _by(_row_of(op), op)
    counts = [len(record.gives)] if isinstance(record, Extremum) else [1]
    counts = [len(record.lengths)] if isinstance(record, Split) else counts
    # A max pool may give the indices of its maxima too.
    counts += [2] * isinstance(record, Pool)
    if len(op.results) not in counts or not all(map(TensorType.of, op.results)):
        raise MatchFailure("its results are not the tensors that are known")
    return record


def read_neighbour(op: ir.Operation) -> Record | None:
    """Gives nothing for an op that never joins a chain, and says why another one cannot."""
    if isinstance(record := read(op) if is_neighbour(op) else None, Take):
        raise MatchFailure(record.why_no_view)
    return record


def read_as(kind: type[R], op: ir.Operation) -> R:
    """The record of an op whose name tells its kind."""
    record = read(op)
    assert isinstance(record, kind)
    return record


def _by(row: Row, op: ir.Operation) -> Record:
    schema, values = Schema.of(row), [None if is_none(each) else each for each in op.operands]
    # Only ONNX leaves its last operands out.
    may_lack = op_name(op).startswith("onnx.")
    count = len(values) if schema.is_variadic else len(schema.operands)
    if len(values) > count or (len(values) < count and not may_lack):
        raise MatchFailure(f"it has {len(values)} operands, where {count} are known")
    names = schema.operands * count if schema.is_variadic else schema.operands
    given = attributes.decoded(op, {name: onnx_ops.DECODERS[name] for name in schema.attributes})
    return row(
        *(Operand(name, value) for name, value in zip_longest(names, values)),
        **{schema.attributes[name].name: value for name, value in given.items()},
    )


def read_if_known(op: ir.Operation | None) -> Record | None:
    try:
        return read(op) if op is not None and has(op) else None
    except MatchFailure:
        return None


def find(op: ir.Operation | None, kind: type[R]) -> R | None:
    """The record of `op`, if it is of this kind."""
    return record if isinstance(record := read_if_known(op), kind) else None


def _row_of(op: ir.Operation) -> Row:
    if (name := op_name(op)) in _ATEN:
        return _ATEN[name]
    if (by_opset := _ONNX.get(name)) is None:
        raise MatchFailure(f"this {'overload' if is_neighbour(op) else 'op'} is not known")
    version = attributes.opset(op) or max(by_opset)
    if version < min(by_opset):
        raise MatchFailure(f"it is not known in opset {version}")
    return by_opset[max(since for since in by_opset if since <= version)]
