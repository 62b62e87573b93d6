"""Tensors that remember their lengths, and the `tensor` and `linalg` ops on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize.builder.control import region
from mlir_resize.builder.value import (
    Type,
    Value,
    coerce,
    constant,
    create,
    emit,
    i64_array,
    index,
    index_type,
    integer,
    segments,
    tensor_constant,
    tensor_type,
)
from resize_core.quantities import Quantity, certainly, equal, known
from resize_core.tables import Array


@dataclass(frozen=True)
class Tensor:
    value: Value
    shape: tuple[Quantity, ...]

    @staticmethod
    def of(array: Array) -> "Tensor":
        return Tensor(tensor_constant(array), array.shape)

    @property
    def element(self) -> Type:
        return self.value.element

    def __getitem__(self, position: Sequence[Quantity]) -> Value:
        return emit("tensor.extract", [self.value, *map(index, position)], self.element)

    def shape_with(self, dimension: int, *lengths: Quantity) -> tuple[Quantity, ...]:
        return (*self.shape[:dimension], *lengths, *self.shape[dimension + 1 :])


def measured(value: Value) -> Tensor:
    """A tensor whose dynamic lengths are asked of it."""
    shape = enumerate(value.type.shape)
    lengths = (
        emit("tensor.dim", [value, index(d)], index_type()) if n < 0 else n for d, n in shape
    )
    return Tensor(value, tuple(lengths))


def dynamic(quantities: Sequence[Quantity]) -> list[Value]:
    return [quantity for quantity in quantities if isinstance(quantity, Value)]


def slice_attributes(
    offsets: Sequence[Quantity], sizes: Sequence[Quantity], strides: Sequence[int] | None = None
) -> dict[str, ir.Attribute]:
    parts = {"offsets": offsets, "sizes": sizes, "strides": strides or [1] * len(sizes)}
    return {f"static_{name}": i64_array(items) for name, items in parts.items()}


def empty(shape: Sequence[Quantity], element: Type) -> Tensor:
    return Tensor(emit("tensor.empty", dynamic(shape), tensor_type(shape, element)), tuple(shape))


def zeros(shape: Sequence[Quantity], element: Type) -> Tensor:
    target = empty(shape, element)
    operands = [constant(0, element), target.value]
    op = create("linalg.fill", operands, [target.value.type], regions=1, **segments(1, 1))
    with region(op, 0, [element, element]) as (zero, _):
        create("linalg.yield", [zero])
    return Tensor(Value(op.result), target.shape)


def sliced(source: Tensor, dimension: int, start: int, length: Quantity) -> Tensor:
    shape = source.shape_with(dimension, length)
    if certainly(equal(length, source.shape[dimension])):
        return source
    offsets = [start if d == dimension else 0 for d in range(len(shape))]
    value = emit(
        "tensor.extract_slice",
        [source.value, *dynamic(shape)],
        tensor_type(shape, source.element),
        **segments(1, 0, len(dynamic(shape)), 0),
        **slice_attributes(offsets, shape),
    )
    return Tensor(value, shape)


def concatenated(parts: Sequence[Tensor], dimension: int) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    shape = parts[0].shape_with(dimension, sum(part.shape[dimension] for part in parts))
    type_ = tensor_type(shape, parts[0].element)
    values = [part.value for part in parts]
    return Tensor(emit("tensor.concat", values, type_, dim=integer(dimension)), shape)


def _reassociation(sizes: Sequence[int]) -> ir.Attribute:
    numbers = iter(range(sum(sizes)))
    groups = [ir.ArrayAttr.get([integer(next(numbers)) for _ in range(n)]) for n in sizes]
    return ir.ArrayAttr.get(groups)


def collapsed(source: Tensor, sizes: Sequence[int]) -> Tensor:
    """Merges runs of neighbouring dimensions; `sizes` gives the length of each run."""
    if len(sizes) == len(source.shape):
        return source
    lengths, shape = iter(source.shape), []
    for size in sizes:
        product: Quantity = 1
        for _ in range(size):
            product = product * next(lengths)
        shape.append(product)
    type_ = tensor_type(shape, source.element)
    value = emit(
        "tensor.collapse_shape", [source.value], type_, reassociation=_reassociation(sizes)
    )
    return Tensor(value, tuple(shape))


def expanded(source: Tensor, groups: Sequence[Sequence[Quantity]]) -> Tensor:
    """Splits each dimension into the lengths of its group."""
    shape = tuple(length for group in groups for length in group)
    if len(shape) == len(source.shape):
        return source
    value = emit(
        "tensor.expand_shape",
        [source.value, *dynamic(shape)],
        tensor_type(shape, source.element),
        reassociation=_reassociation([len(group) for group in groups]),
        static_output_shape=i64_array(shape),
    )
    return Tensor(value, shape)


def reshaped(x: Tensor, shape: Sequence[Quantity]) -> Tensor:
    """The same elements in another rank. With the same rank, `x` already has that shape."""
    if len(shape) == len(x.shape):
        return x
    if not x.shape:
        value = emit("tensor.from_elements", [x[()]], tensor_type(shape, x.element))
        return Tensor(value, tuple(shape))
    return expanded(collapsed(x, [len(x.shape)]), [shape])


def inserted(part: Tensor, into: Tensor, dimension: int, start: Quantity) -> Tensor:
    offsets = [start if d == dimension else 0 for d in range(len(into.shape))]
    value = emit(
        "tensor.insert_slice",
        [part.value, into.value, *dynamic(offsets), *dynamic(part.shape)],
        into.value.type,
        **segments(1, 1, len(dynamic(offsets)), len(dynamic(part.shape)), 0),
        **slice_attributes(offsets, part.shape),
    )
    return Tensor(value, into.shape)


def around(x: Tensor, dimension: int) -> Tensor:
    """A view as [outer, length, inner]."""
    groups = _unit_padded(x.shape, dimension)
    padded = expanded(x, groups)
    outer = max(dimension, 1)
    return collapsed(padded, (outer, 1, len(padded.shape) - outer - 1))


def restored(view: Tensor, original: Tensor, dimension: int) -> Tensor:
    """Undoes `around(original, dimension)` for a view whose length may have changed."""
    shape = original.shape_with(dimension, view.shape[1])
    groups = shape[:dimension] or (1,), (view.shape[1],), shape[dimension + 1 :] or (1,)
    sizes = [len(group) for group in _unit_padded(shape, dimension)]
    return collapsed(expanded(view, groups), sizes)


def _unit_padded(shape: Sequence[Quantity], dimension: int) -> list[list[Quantity]]:
    groups = [[length] for length in shape]
    groups[dimension][:0] = [1] * (dimension == 0)
    groups[dimension] += [1] * (dimension == len(shape) - 1)
    return groups


class Position:
    """The loop indices inside a `linalg.generic`, each emitted when first used."""

    def __init__(self, rank: int) -> None:
        self._indices: list[Value | None] = [None] * rank

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, dimension: int) -> Value:
        dimension = range(len(self))[dimension]
        if (value := self._indices[dimension]) is None:
            value = emit("linalg.index", [], index_type(), dim=integer(dimension))
            self._indices[dimension] = value
        return value


Operand = tuple[Tensor, Sequence[int | ir.AffineExpr]]
"""An input of a generic, and the loop or the affine expression behind each of its dimensions."""


def generic(
    output: Tensor, inputs: Sequence[Operand], body: Callable[..., Value], reductions: int = 0
) -> Tensor:
    """A `linalg.generic` with one loop per output dimension, and then the reductions.

    `body` gets the `Position`, an element of each input and, in a reduction, the sum so far.
    """
    return generics([output], inputs, lambda *given: [body(*given)], reductions)[0]


def generics(
    outputs: Sequence[Tensor],
    inputs: Sequence[Operand],
    body: Callable[..., Sequence[Value]],
    reductions: int = 0,
) -> list[Tensor]:
    """`generic`, for several outputs of one shape."""
    rank = len(outputs[0].shape)
    loops = rank + reductions
    operands = [*inputs, *((output, range(rank)) for output in outputs)]
    maps = [
        ir.AffineMap.get(
            loops, 0, [ir.AffineDimExpr.get(d) if isinstance(d, int) else d for d in dimensions]
        )
        for _, dimensions in operands
    ]
    kinds = ["parallel"] * rank + ["reduction"] * reductions
    op = create(
        "linalg.generic",
        [tensor.value for tensor, _ in operands],
        [output.value.type for output in outputs],
        regions=1,
        indexing_maps=ir.ArrayAttr.get([ir.AffineMapAttr.get(each) for each in maps]),
        iterator_types=ir.ArrayAttr.get(
            [ir.Attribute.parse(f"#linalg.iterator_type<{kind}>") for kind in kinds]
        ),
        **segments(len(inputs), len(outputs)),
    )
    with region(op, 0, [tensor.element for tensor, _ in operands]) as elements:
        given = elements if reductions else elements[: len(inputs)]
        create("linalg.yield", body(Position(loops), *given))
    return [Tensor(Value(result), outputs[0].shape) for result in op.results]


def tabulated(
    shape: Sequence[Quantity], element: Type, function: Callable[..., Quantity]
) -> Tensor:
    """A tensor whose elements are a function of their indices."""

    def body(at: Position) -> Value:
        return coerce(function(*(at[axis] for axis in range(len(shape)))), element)

    return generic(empty(shape, element), [], body)


def mapped(source: Tensor, element: Type, function: Callable[[Value], Value]) -> Tensor:
    """Converts every element; nothing is emitted where the type is right already."""
    if source.element == element:
        return source
    inputs = [(source, range(len(source.shape)))]
    return generic(empty(source.shape, element), inputs, lambda _, x: function(x))


def entry(array: Array, *position: Quantity) -> Quantity:
    """Looks up a constant table of whole numbers."""
    if (array == array.flat[0]).all():
        return int(array.flat[0])
    if all(isinstance(each, int) for each in position):
        return int(array[tuple(map(known, position))])
    return Tensor.of(array.astype("i4"))[position].to_index()
