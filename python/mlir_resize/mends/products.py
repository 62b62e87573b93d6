"""The matrix products that torch-mlir lacks or gets wrong."""

from collections import Counter
from functools import cache

from torch_mlir import ir

from mlir_resize.mends.formulas import cast, formula, in_floats
from mlir_resize.mends.quantisers import quantised
from mlir_resize.mends.sums import LONGEST_CHAIN, in_blocks, summed
from mlir_resize.torch_ir.attributes import PREFIX, attributes_of
from mlir_resize.torch_ir.lengths import require_at_most, require_equal
from mlir_resize.torch_ir.origins import depends_on_data
from mlir_resize.torch_ir.tensors import TorchTensor, broadcast, made_by
from resize_core.failure import MatchFailure

# The lengths up to which the one chain of a matrix product serves: where it is known, and at most.
_LONG_PRODUCT, _LONGEST_PRODUCT = 2**12, 2**17
_LARGEST_DETERMINANT = 5


def _product(a: TorchTensor, b: TorchTensor) -> TorchTensor:
    if not (a.rank and b.rank):
        raise MatchFailure("it multiplies a tensor of rank 0")
    left, right = a.unsqueezed(0) if a.rank == 1 else a, b.unsqueezed(1) if b.rank == 1 else b
    shape = *broadcast(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1]
    if 0 in (left.shape[-1], right.shape[-2]) and right.rank == 2:
        # IREE divides by zero when it merges the axes of a tensor that has no elements.
        y = TorchTensor.full([*left.lengths[:-1], right.length(1)], 0, a.element)
    else:
        y = made_by("matmul", [left, right], shape, a.element)
    y = y.squeezed(y.rank - 2) if a.rank == 1 else y
    return y.squeezed(y.rank - 1) if b.rank == 1 else y


def _transposed(x: TorchTensor) -> TorchTensor:
    return x.permuted([*range(x.rank - 2), x.rank - 1, x.rank - 2]) if x.rank > 1 else x


@formula
def with_a_vector(a: TorchTensor, b: TorchTensor) -> TorchTensor | None:
    return _product(a, b) if min(a.rank, b.rank) == 1 and max(a.rank, b.rank) > 2 else None


@formula
def gemm(
    a: TorchTensor,
    b: TorchTensor,
    c: TorchTensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    **_: int,
) -> TorchTensor | None:
    """Without `c`, torch-mlir drops `alpha`."""
    if a.rank == 2 and beta and (c is not None or alpha == 1):
        return None
    y = _product(_transposed(a) if transA else a, _transposed(b) if transB else b) * alpha
    return y + c * beta if c is not None and beta else y


def state_result(op: ir.Operation) -> bool:
    """An equation without an arrow keeps the letters that occur once, in alphabetical order."""
    equation = attributes_of(op).get("equation", "->").replace(" ", "")
    counts = Counter(filter(str.isalpha, equation))
    kept = "..." * ("..." in equation) + "".join(sorted(x for x in counts if counts[x] == 1))
    stated = equation if "->" in equation else f"{equation}->{kept}"
    op.attributes[f"{PREFIX}equation"] = ir.StringAttr.get(stated)
    return False


@formula
def long_product(a: TorchTensor, b: TorchTensor) -> TorchTensor | None:
    """A Gram matrix sums over all pixels, so it is summed block by block.

    The products of attention have a dynamic number of rows too. They stay short, and stay whole.
    """
    if not (a.element == b.element == "f32" and a.rank and b.rank) or 0 in (*a.shape, *b.shape):
        return None
    length = a.shape[-1] or b.shape[-min(b.rank, 2)]
    if (length or _LONGEST_PRODUCT) <= _LONG_PRODUCT or not (
        depends_on_data(a.value) and depends_on_data(b.value)
    ):
        return None
    left, right = a.unsqueezed(0) if a.rank == 1 else a, b.unsqueezed(1) if b.rank == 1 else b
    if length is None and None in (left.shape[-2], right.shape[-1]):
        rule = (
            f"a product of dynamic size sums at most {_LONGEST_PRODUCT} terms; fix the input shapes"
        )
        require_at_most(left.length(-1), _LONGEST_PRODUCT, rule)
        return None
    require_equal(left.length(-1), right.length(-2), "the operands of a product differ in length")
    rows = in_blocks(left, left.rank - 1, LONGEST_CHAIN)
    rows = rows.permuted([*range(rows.rank - 3), rows.rank - 2, rows.rank - 3, rows.rank - 1])
    parts = _product(rows, in_blocks(right, right.rank - 2, LONGEST_CHAIN))
    y = summed(parts, [parts.rank - 3]).squeezed(parts.rank - 3)
    y = y.squeezed(y.rank - 2) if a.rank == 1 else y
    return y.squeezed(y.rank - 1) if b.rank == 1 else y


def _per_line(parameter: TorchTensor, axis: int, rank: int) -> TorchTensor:
    """A vector has one number for each row or column. Any other shape broadcasts as it is."""
    return parameter.along(axis % rank, rank) if parameter.rank == 1 else parameter


def without_zero_point(x: TorchTensor, zero_point: TorchTensor | None, axis: int) -> TorchTensor:
    x = cast(x, "si32")
    return x if zero_point is None else x - _per_line(cast(zero_point, "si32"), axis, x.rank)


@formula
def quantised_product(
    a: TorchTensor,
    a_scale: TorchTensor,
    a_zero_point: TorchTensor,
    b: TorchTensor,
    b_scale: TorchTensor,
    b_zero_point: TorchTensor,
    y_scale: TorchTensor,
    y_zero_point: TorchTensor,
) -> TorchTensor:
    a, b = without_zero_point(a, a_zero_point, -2), without_zero_point(b, b_zero_point, -1)
    sums = _product(a, b).to("f32")
    scale = _per_line(a_scale.to("f32"), -2, sums.rank) * b_scale.to("f32") / y_scale.to("f32")
    return quantised(sums * scale, y_zero_point, y_zero_point.element)


@formula
def determinant(x: TorchTensor) -> TorchTensor:
    """torch-mlir eliminates without a choice of pivots, so a zero on the diagonal gives NaN."""
    size, x = x.shape[-1] or x.shape[-2], in_floats(x)
    if size is None or not 0 < size <= _LARGEST_DETERMINANT:
        raise MatchFailure(
            f"it takes matrices of a static size up to {_LARGEST_DETERMINANT}, since torch-mlir's "
            "own form is wrong where it meets a small pivot"
        )

    @cache
    def minor(columns: tuple[int, ...]) -> TorchTensor:
        row = x.sliced(x.rank - 2, size - len(columns), 1)
        items = [row.sliced(x.rank - 1, column, 1) for column in columns]
        if not columns[1:]:
            return items[0]
        rests = (minor((*columns[:n], *columns[n + 1 :])) * (-1) ** n for n in range(len(items)))
        first, *others = (item * rest for item, rest in zip(items, rests, strict=True))
        total: TorchTensor = sum(others, first)
        return total

    return minor(tuple(range(size))).squeezed(x.rank - 1).squeezed(x.rank - 2)
