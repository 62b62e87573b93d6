"""SSA values with Python's arithmetic. Numbers become constants, and scalars are broadcast."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, Self

import numpy as np
from torch_mlir import ir

from resize_core.quantities import Condition, Quantity, Symbolic, is_int, is_known
from resize_core.tables import Array


class Type(Protocol):
    """An MLIR type. The bindings have no annotations, so this names what is used of one."""

    width: int
    element_type: "Type"
    shape: list[int]
    rank: int


DYNAMIC = -(2**63)
"""MLIR's mark for a length or an offset that an operand supplies."""


def index_type() -> Type:
    return ir.IndexType.get()


def int_type(bits: int) -> Type:
    return ir.IntegerType.get_signless(bits)


def float_type(precision: type = np.float32) -> Type:
    return {2: ir.F16Type, 4: ir.F32Type, 8: ir.F64Type}[np.dtype(precision).itemsize].get()


def tensor_type(shape: Sequence[Quantity], element: Type) -> Type:
    return ir.RankedTensorType.get([n if is_known(n) else DYNAMIC for n in shape], element)


def vector_type(lanes: int, element: Type) -> Type:
    return ir.VectorType.get([lanes], element)


def integer(value: int, type_: Type | None = None) -> ir.Attribute:
    return ir.IntegerAttr.get(type_ or int_type(64), value)


def i64_array(values: Sequence[Quantity]) -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get([value if is_int(value) else DYNAMIC for value in values])


def segments(*sizes: int) -> dict[str, ir.Attribute]:
    return {"operandSegmentSizes": ir.DenseI32ArrayAttr.get(list(sizes))}


def create(
    name: str,
    operands: Sequence["Value"] = (),
    results: Sequence[Type] = (),
    regions: int = 0,
    **attributes: ir.Attribute,
) -> ir.Operation:
    raw = [operand.raw for operand in operands]
    return ir.Operation.create(name, list(results), raw, attributes, regions=regions)


def emit(name: str, operands: Sequence["Value"], result: Type, **attributes: Any) -> "Value":
    """Creates an op with one result."""
    return Value(create(name, operands, [result], **attributes).result)


_pool: ContextVar[tuple[ir.InsertionPoint, dict[Any, "Value"]]] = ContextVar("constants")


@contextmanager
def constants_before(anchor: ir.Operation) -> Iterator[None]:
    """Gathers the constants made in this scope in front of `anchor`, one of each."""
    token = _pool.set((ir.InsertionPoint(anchor), {}))
    try:
        yield
    finally:
        _pool.reset(token)


@contextmanager
def constant_pool() -> Iterator[None]:
    """Gathers them at the place where ops are being emitted now."""
    with constants_before(anchor := create("builtin.unrealized_conversion_cast")):
        yield
    anchor.erase()


def pooled(name: str, attribute: ir.Attribute, type_: Type, key: str = "value") -> "Value":
    """The constant op `name` that holds `attribute`."""
    insertion_point, known = _pool.get()
    if (name, attribute) not in known:
        with insertion_point:
            known[name, attribute] = emit(name, [], type_, **{key: attribute})
    return known[name, attribute]


def scalar_attribute(number: Any, type_: Type) -> ir.Attribute:
    if isinstance(type_, ir.FloatType):
        return ir.FloatAttr.get(type_, float(number))
    # Builtin integers are signless, and an attribute holds 64 signed bits.
    return ir.IntegerAttr.get(type_, (int(number) + 2**63) % 2**64 - 2**63)


def constant(number: Quantity | Condition, type_: Type) -> "Value":
    if isinstance(type_, ir.ShapedType):
        attribute = ir.DenseElementsAttr.get_splat(
            type_, scalar_attribute(number, type_.element_type)
        )
    else:
        attribute = scalar_attribute(number, type_)
    return pooled("arith.constant", attribute, type_)


def index(number: Quantity) -> "Value":
    return number if isinstance(number, Value) else constant(number, index_type())


def dense(array: Array) -> ir.Attribute:
    return ir.DenseElementsAttr.get(np.ascontiguousarray(array))


_LARGE_BYTES = 2**16


def tensor_constant(array: Array) -> "Value":
    if array.nbytes < _LARGE_BYTES or array.dtype != np.float32:
        attribute = dense(array)
        return pooled("arith.constant", attribute, attribute.type)
    # A resource keeps the array itself, where an attribute would copy and hash it.
    type_ = ir.RankedTensorType.get(array.shape, float_type())
    held = ir.DenseResourceElementsAttr.get_from_buffer(
        np.ascontiguousarray(array), "packed", type_, 4
    )
    return pooled("arith.constant", held, type_)


def vector_constant(array: Array, element: Type) -> "Value":
    type_ = vector_type(len(array), element)
    typed = array.astype(f"{'f' if isinstance(element, ir.FloatType) else 'i'}{element.width // 8}")
    return pooled("arith.constant", ir.DenseElementsAttr.get(typed, type=type_), type_)


# Each operation's op for integers and for floats.
_OPS = {
    "add": ("arith.addi", "arith.addf"),
    "sub": ("arith.subi", "arith.subf"),
    "mul": ("arith.muli", "arith.mulf"),
    "div": (None, "arith.divf"),
    "quotient": ("arith.divui", None),
    "remainder": ("arith.remui", None),
    "and": ("arith.andi", None),
    "left": ("arith.shli", None),
    "right": ("arith.shrsi", None),
    "or": ("arith.ori", None),
    "min": ("arith.minsi", None),
    "max": ("arith.maxsi", None),
    "abs": ("math.absi", "math.absf"),
    "floor": (None, "math.floor"),
    "ceil": (None, "math.ceil"),
    "fma": (None, "math.fma"),
}
# The signed predicate of arith.cmpi, and the ordered one of arith.cmpf.
_PREDICATES = {"equal": (0, 1), "less": (2, 4), "at_most": (3, 5)}
_RIGHT_IDENTITY = {"add": 0, "sub": 0, "mul": 1, "div": 1, "quotient": 1, "left": 0, "right": 0}


class Value(Symbolic):
    """A scalar, a vector or a tensor. Whole numbers are `index`, or `i32` in vectors."""

    def __init__(self, raw: ir.Value) -> None:
        self.raw = raw
        self.type: Type = raw.type

    @property
    def element(self) -> Type:
        return self.type.element_type if isinstance(self.type, ir.ShapedType) else self.type

    @property
    def is_float(self) -> bool:
        return isinstance(self.element, ir.FloatType)

    @property
    def lanes(self) -> int | None:
        return int(self.type.shape[0]) if isinstance(self.type, ir.VectorType) else None

    def like(self, element: Type) -> Type:
        """The type that has this value's lanes and another element."""
        return element if self.lanes is None else vector_type(self.lanes, element)

    def convert(self, op: str, element: Type) -> "Value":
        return self if self.element == element else emit(op, [self], self.like(element))

    def to_index(self) -> "Value":
        return self.convert("arith.index_cast", index_type())

    @classmethod
    def apply(cls, name: str, *operands: Any) -> Self:
        return _apply(name, operands)


def _apply(name: str, operands: tuple[Any, ...]) -> Any:
    if name == "cast":
        return _cast(*operands)
    if name == "select":
        condition, *branches = operands
        branches = _unify(branches, condition.lanes)
        return emit("arith.select", [condition, *branches], branches[0].type)
    if name == "remainder" and is_known(operands[1]) and operands[1] == 1:
        return 0
    if name in _RIGHT_IDENTITY:
        left, right = operands
        if is_known(right) and right == _RIGHT_IDENTITY[name]:
            return left
        if name in ("add", "mul") and is_known(left) and left == _RIGHT_IDENTITY[name]:
            return right

    values = _unify(operands)
    first = values[0]
    if name in _PREDICATES:
        predicate = integer(_PREDICATES[name][first.is_float])
        op = "arith.cmpf" if first.is_float else "arith.cmpi"
        return emit(op, values, first.like(int_type(1)), predicate=predicate)
    if name in ("min", "max") and first.is_float:
        # One instruction on x86, and a NaN gives way to the bound.
        keeps_first = first < values[1] if name == "min" else first > values[1]
        return _apply("select", (keeps_first, *values))
    op_name = _OPS[name][first.is_float]
    assert op_name is not None, f"{name} does not apply to {first.type}"
    return emit(op_name, values, first.type)


def _unify(operands: Sequence[Any], lanes: int | None = None) -> list[Value]:
    values = [operand for operand in operands if isinstance(operand, Value)]
    values.sort(key=lambda value: value.lanes is None)
    if values:
        element, lanes = values[0].element, values[0].lanes or lanes
    else:
        dtype = np.result_type(*operands)
        element = float_type(dtype.type) if dtype.kind == "f" else index_type()
    if lanes is None:
        return [coerce(operand, element) for operand in operands]
    element = int_type(32) if isinstance(element, ir.IndexType) else element
    return [coerce(operand, vector_type(lanes, element)) for operand in operands]


def coerce(operand: Quantity | Condition, type_: Type) -> Value:
    """`operand` as a value of `type_`: a constant, a broadcast or a change of integer type."""
    if not isinstance(operand, Value):
        return constant(operand, type_)
    if operand.type == type_:
        return operand
    if isinstance(type_, ir.VectorType):
        return emit("vector.broadcast", [coerce(operand, type_.element_type)], type_)
    return operand.convert("arith.index_cast", type_)


def _cast(value: Value, kind: type) -> Value:
    if kind is int:
        if not value.is_float:
            return value
        width = 32 if value.lanes else value.element.width
        whole = value.convert("arith.fptosi", int_type(width))
        return whole if value.lanes else whole.to_index()
    target = float_type(kind)
    if value.is_float:
        wider = target.width > value.element.width
        return value.convert("arith.extf" if wider else "arith.truncf", target)
    if isinstance(value.element, ir.IndexType):
        # IREE's host code converts only between integers and floats of one width.
        value = value.convert("arith.index_cast", int_type(target.width))
    return value.convert("arith.sitofp", target)
