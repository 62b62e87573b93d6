"""Follows the arithmetic that exporters do on shapes, as far as it is known before the run.

A small tensor is held as a NumPy array. If some of its elements are not known, the array holds
objects: whole numbers, a `LengthProduct` of dynamic lengths, or `None` where nothing can be said.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import TensorProto, helper

from resize_core.tables import Array

MAX_ELEMENTS = 1024

_MOVES = ("Identity", "Gather", "Slice", "Concat", "Reshape", "Squeeze", "Unsqueeze", "Transpose")
_ARITHMETIC = ("Cast", "Add", "Sub", "Mul", "Div", "Mod", "Neg", "Floor", "Ceil", "Min", "Max")
_REDUCTIONS = ("ReduceProd", "ReduceSum", "ReduceMin", "ReduceMax")
_COMPARISONS = ("Equal", "Greater", "Less", "GreaterOrEqual", "LessOrEqual")
_LOGIC = ("Not", "And", "Or", "Xor", "Where")
_FILLS = ("ConstantOfShape", "Range", "Expand")
PLAIN_OPS = (*_MOVES, *_ARITHMETIC, "Abs", "Sqrt", *_COMPARISONS, *_LOGIC)
"""These sum nothing up, so ONNX's reference gives the same numbers as any runtime."""


@dataclass(frozen=True)
class LengthProduct:
    """A positive number times some dynamic lengths, each of which is named by a number."""

    factor: int
    lengths: tuple[int, ...]


Length: TypeAlias = int | LengthProduct | None


def _as_product(length: int | LengthProduct) -> LengthProduct:
    return length if isinstance(length, LengthProduct) else LengthProduct(length, ())


def _simplest(factor: int, lengths: Sequence[int]) -> Length:
    if not (lengths and factor):
        return factor
    return LengthProduct(factor, tuple(sorted(lengths))) if factor > 0 else None


def product(*lengths: Length) -> Length:
    terms = [_as_product(each) for each in lengths if each is not None]
    if len(terms) < len(lengths):
        return None
    return _simplest(math.prod(t.factor for t in terms), [n for t in terms for n in t.lengths])


def quotient(a: Length, b: Length) -> Length:
    """The quotient of two lengths, which is known only where the division leaves no remainder."""
    if a is None or not b:
        return None
    above, below = _as_product(a), _as_product(b)
    if above.factor % below.factor or Counter(below.lengths) - Counter(above.lengths):
        return None
    rest = Counter(above.lengths) - Counter(below.lengths)
    return _simplest(above.factor // below.factor, list(rest.elements()))


def _sum(a: Length, b: Length, sign: int) -> Length:
    if isinstance(a, int) and isinstance(b, int):
        return a + sign * b
    return a if b == 0 else None


def _equal(a: Length, b: Length) -> bool | None:
    """Exporters ask whether a length is −1, which it never is."""
    numbers = [each for each in (a, b) if isinstance(each, int)]
    if None in (a, b) or (a != b and len(numbers) < 2 and min(numbers, default=0) >= 0):
        return None
    return a == b


_ON_LENGTHS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": lambda a, b: _sum(a, b, 1),
    "Sub": lambda a, b: _sum(a, b, -1),
    "Mul": product,
    "Div": quotient,
    "Equal": _equal,
}


def is_known(array: Array | None) -> bool:
    return array is not None and array.dtype != object


def of_lengths(lengths: Any) -> Array:
    """An array of numbers if all are known, and else one of objects."""
    array = np.array(lengths, object)
    is_whole = all(isinstance(each, int) for each in array.flat)
    return array.astype(np.int64) if is_whole else array


def evaluated(
    node: onnx.NodeProto, arrays: Sequence[Array | None], opsets: Mapping[str, int]
) -> Array | None:
    """The node's one result, from its inputs that are not left empty."""
    op, given = node.op_type, [each for each in arrays if each is not None]
    if node.domain or len(given) < len(arrays) or not given:
        return None
    if op == "Pow" and all(x.dtype == np.float32 and np.isfinite(x).all() for x in given):
        # Exporters write the side of a square so, and NumPy's f32 may fall short of a whole root.
        power = by_the_reference(node, [x.astype(np.float64) for x in given], opsets)
        return power if power is not None and (abs(power) < 2**127).all() else None
    if all(map(is_known, given)):
        is_listed = op in (*PLAIN_OPS, *_REDUCTIONS, *_FILLS)
        return by_the_reference(node, given, opsets) if is_listed else None
    if op in _ON_LENGTHS:
        return of_lengths(np.frompyfunc(_ON_LENGTHS[op], 2, 1)(*(x.astype(object) for x in given)))
    if op == "Cast":
        is_wide = helper.get_node_attr_value(node, "to") in (TensorProto.INT32, TensorProto.INT64)
        return given[0] if is_wide else None
    if op == "Where" and is_known(given[0]):
        return of_lengths(np.where(given[0], *(x.astype(object) for x in given[1:])))
    count = len(given) if op == "Concat" else 1
    if op not in _MOVES or not all(map(is_known, given[count:])):
        return None
    # The op moves the elements' places about, and those then pick the elements.
    starts = np.cumsum([0, *(x.size for x in given)])
    places = [np.arange(x.size).reshape(x.shape) + n for x, n in zip(given, starts, strict=False)]
    moved = by_the_reference(node, [*places[:count], *given[count:]], opsets)
    items = np.concatenate([x.astype(object).ravel() for x in given[:count]])
    return None if moved is None else of_lengths(items[moved])


def by_the_reference(
    node: onnx.NodeProto, arrays: Sequence[Array], opsets: Mapping[str, int]
) -> Array | None:
    from onnx.reference import ReferenceEvaluator

    numbered = helper.make_node(node.op_type, [], ["result"])
    numbered.input.extend(name and f"x{n}" for n, name in enumerate(node.input))
    numbered.attribute.extend(node.attribute)
    feeds = dict(zip(filter(None, numbered.input), arrays, strict=True))
    try:
        with np.errstate(all="raise"):
            (result,) = ReferenceEvaluator(numbered, opsets=dict(opsets)).run(None, feeds)
    except Exception:
        # The reference has no one exception for a node that is invalid. The run will say why it is.
        return None
    return np.asarray(result)
