"""The one reader of neighbours. What its table does not know to the letter, it does not read."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from typing import TypeVar

from torch_mlir import ir

from mlir_resize.frontends.onnx import attributes
from mlir_resize.frontends.operands import is_none
from mlir_resize.ops import aten_ops, onnx_ops
from mlir_resize.ops.operand import Operand
from mlir_resize.ops.readers import Row
from mlir_resize.ops.records import Extremum, Record, Split
from mlir_resize.torch_ir.types import TensorType, family, op_name
from resize_core.failure import MatchFailure

R = TypeVar("R")

CLAIMED = "resize.claimed"
"""An op has this attribute from when its chain is planned until that is emitted."""
_FAMILIES = frozenset(map(family, (*aten_ops.ROWS, *onnx_ops.ROWS)))


@dataclass(frozen=True)
class Schema:
    """What the parameters of a row say of its op."""

    operands: tuple[str, ...]
    is_variadic: bool
    attributes: Mapping[str, inspect.Parameter]

    @staticmethod
    @cache
    def of(row: Row) -> "Schema":
        parameters = inspect.signature(row).parameters.values()
        named = {each.name.removeprefix("_"): each for each in parameters}
        return Schema(
            tuple(
                each.name.removeprefix("_") for each in parameters if each.kind < each.KEYWORD_ONLY
            ),
            any(each.kind == each.VAR_POSITIONAL for each in parameters),
            {name: each for name, each in named.items() if each.kind == each.KEYWORD_ONLY},
        )


def is_claimed(op: ir.Operation) -> bool:
    return CLAIMED in op.attributes


def is_listed(op: ir.Operation) -> bool:
    """Whether the table has the op in some overload or opset, and no chain has claimed it."""
    return family(op_name(op)) in _FAMILIES and not is_claimed(op)


def read(op: ir.Operation) -> Record:
    record = read_by(row_of(op), op)
    results = len(record.gives) if isinstance(record, Extremum) else 1
    results = len(record.lengths) if isinstance(record, Split) else results
    if len(op.results) != results or not all(map(TensorType.of, op.results)):
        raise MatchFailure("its results are not the tensors that are known")
    return record


def read_by(row: Row, op: ir.Operation) -> Record:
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
        return read(op) if op is not None and is_listed(op) else None
    except MatchFailure:
        return None


def find(op: ir.Operation | None, kind: type[R]) -> R | None:
    """The record of `op`, if it is of this kind."""
    return record if isinstance(record := read_if_known(op), kind) else None


def row_of(op: ir.Operation) -> Row:
    name = op_name(op)
    if name in aten_ops.ROWS:
        return aten_ops.ROWS[name]
    if name not in onnx_ops.ROWS:
        raise MatchFailure(f"this {'overload' if is_listed(op) else 'op'} is not known")
    return row_in_opset(onnx_ops.ROWS[name], op)


def row_in_opset(by_opset: Mapping[int, Row], op: ir.Operation) -> Row:
    version = attributes.opset(op) or max(by_opset)
    if version < min(by_opset):
        raise MatchFailure(f"it is not known in opset {version}")
    return by_opset[max(since for since in by_opset if since <= version)]
