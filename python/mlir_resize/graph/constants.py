"""Reads weights and other constants, through the arithmetic that exporters leave unfolded."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Edge, Record
from mlir_resize.graph.records import Call, Factor, Term
from mlir_resize.language.array_functions import FUNCTIONS
from mlir_resize.runtime.signature import ArrayType
from mlir_resize.torch_ir.constants import constant_of
from mlir_resize.torch_ir.layout import Held
from resize_core.elements import ELEMENTS
from resize_core.quantities import is_known
from resize_core.tables import Array

# A decomposed batch norm is the longest computation that exporters write.
_MAX_DEPTH = 12
_known: WeakKeyDictionary[Edge, Array | None] = WeakKeyDictionary()


def floats(edge: Edge, depth: int = 0) -> Array | None:
    """The elements of an edge as f32, if it is a constant."""
    if edge not in _known and edge.is_fixed and depth < _MAX_DEPTH:
        _known[edge] = _read(edge, depth)
    return _known.get(edge)


def _read(edge: Edge, depth: int) -> Array | None:
    if edge.is_weak and edge.number is not None:
        return np.array(edge.number, np.float32)
    if not edge.is_static:
        return None
    array = constant_of(edge.value)
    if array is None and edge.maker and isinstance(record := edge.maker.record, records.Quantiser):
        given = floats(record.input, depth + 1)
        array = None if given is None else quantised(record, given, edge)
    elif array is None and edge.maker and edge.element in ("f32", "f16", "bf16"):
        with np.errstate(all="ignore"):
            array = _made_by(edge.maker.record, depth + 1)
            dtype = ArrayType((), ELEMENTS[edge.element]).dtype
            array = None if array is None else array.astype(dtype, copy=False)
    return None if array is None else array.astype("f4", copy=False).reshape(edge.static_shape)


def _made_by(record: Record | None, depth: int) -> Array | None:
    if isinstance(record, records.Elementwise):
        return computed(record.term, depth)
    if not isinstance(record, records.View | records.Select):
        return None
    if (whole := floats(record.input, depth)) is None:
        return None
    match record:
        case records.Transpose(_, order):
            return whole.transpose(order)
        case records.Select(_, axis, place):
            return np.asarray(whole.take(place, axis))
        case records.Slice(_, bounds):
            parts = {axis: slice(start, stop) for axis, start, stop in bounds}
            key = tuple(parts.get(axis, slice(None)) for axis in range(whole.ndim))
            return whole[key] if all(is_known(*each) for each in bounds) else None
    return whole


def quantised(record: records.Quantiser, x: Array, result: Edge) -> Array | None:
    """What a quantiser or a dequantiser makes of these values, if its own numbers are constants."""
    scale = _spread(record.scale, record.axis, x.ndim)
    zero = _spread(record.zero_point, record.axis, x.ndim) if record.zero_point else np.float32(0)
    if scale is None or zero is None or result.element not in ("f32", "si8", "ui8"):
        return None
    with np.errstate(all="ignore"):
        if record.restores:
            return np.asarray((x - zero) * scale)
        # Only PyTorch states bounds, and it multiplies by the reciprocal of the scale.
        steps = np.rint(x * (1 / scale) if record.bounds else x / scale)
    low, high = record.bounds or ELEMENTS[result.element].range
    return np.asarray(np.fmin(np.fmax(steps + zero, low), high), np.float32)


def _spread(edge: Edge, axis: int, rank: int) -> Array | None:
    if (array := floats(edge)) is None or array.size == 1:
        return None if array is None else array.reshape(())
    return array.reshape(-1, *[1] * (rank - axis - 1))


def levels_of(weights: Edge, axis: int = 0) -> tuple[Array, Array] | None:
    """For dequantised constants: the levels less their zero point, and each output's scale.

    `axis` is that of the outputs, and comes first in the levels.
    """
    record = weights.maker and weights.maker.record
    if not isinstance(record, records.Quantiser) or record.input.element not in ("si8", "ui8"):
        return None
    stored, scales = floats(record.input), floats(record.scale)
    zero = _spread(record.zero_point, axis, weights.rank) if record.zero_point else np.float32(0)
    if stored is None or scales is None or zero is None:
        return None
    if record.axis != axis and max(scales.size, zero.size) > 1:
        return None
    return (stored - zero).swapaxes(0, axis), np.broadcast_to(scales.ravel(), stored.shape[axis])


def computed(term: Term, depth: int = 0, known: Mapping[Edge, Array] | None = None) -> Array | None:
    """`known` gives values to some edges that are no constants."""
    if isinstance(term, float):
        return np.array(term, np.float32)
    if not isinstance(term, Call):
        edge = term.edge if isinstance(term, Factor) else term
        return known[edge] if known and edge in known else floats(edge, depth)
    operands = [computed(each, depth, known) for each in term.operands]
    is_constant = all(each is not None for each in operands)
    return np.asarray(FUNCTIONS[term.name](*operands)) if is_constant else None


def held(edge: Edge) -> Held:
    """Constant weights as an array, so that they are rearranged now and not in every call."""
    array = floats(edge) if edge.element == "f32" else None
    return edge.as_value() if array is None else array
