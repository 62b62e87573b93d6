"""The flags by which we tune `iree-compile`, and what we try when it fails with them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize.compiler.failures import ToolFailure
from mlir_resize.read.table import is_product
from mlir_resize.torch_ir.upstream import ops_in

KEEP_F64 = "--iree-input-demote-f64-to-f32=false"
# The later data tiling, --iree-opt-data-tiling, crashes when a gather fuses into a matrix product.
TUNING = (_DATA_TILING := "--iree-global-opt-data-tiling", _O3 := "--iree-opt-level=O3")
# IREE masks every vector of a dynamic row, and AVX2's masked stores are slow.
PEEL = "--iree-llvmcpu-vector-pproc-strategy=peel"
_FUSE_LESS = "--iree-dispatch-creation-enable-aggressive-fusion=false"


@dataclass(frozen=True)
class Attempt:
    flags: tuple[str, ...]
    ours: Collection[str]
    """The flags that nobody asked for, and that may be dropped."""
    failure: ToolFailure
    module: ir.Operation

    def may_drop(self, flag: str) -> bool:
        return flag in self.flags and flag in self.ours


@dataclass(frozen=True)
class Fallback:
    applies: Callable[[Attempt], bool]
    dropped: tuple[str, ...]
    added: tuple[str, ...] = ()
    is_costly: bool = False


def _rounds_a_scalar(attempt: Attempt) -> bool:
    """torch-mlir spells every float scalar as an f64, which IREE's host code may not round."""
    if not (attempt.may_drop(KEEP_F64) and "f64" in attempt.failure.first_error):
        return False
    types: set[ir.Type] = set()

    def visit(op: ir.Operation) -> ir.WalkResult:
        types.update(value.type for value in (*op.operands, *op.results))
        return ir.WalkResult.ADVANCE

    attempt.module.walk(visit)
    return not any("f64" in str(each) for each in types)


def _fuses_too_much(attempt: Attempt) -> bool:
    """Most failures come of fusion and peeling, and a model is little slower without them."""
    is_settled = attempt.failure.was_killed or any("aggressive-fusion" in x for x in attempt.flags)
    return attempt.may_drop(_O3) and not is_settled


def _tiles_in_vain(attempt: Attempt) -> bool:
    """Data tiling fails on some depthwise convolutions, and serves only matrix products."""
    is_wanted = attempt.failure.was_killed or any(map(is_product, ops_in(attempt.module)))
    return attempt.may_drop(_DATA_TILING) and not is_wanted


FALLBACKS = (
    Fallback(_rounds_a_scalar, (KEEP_F64,)),
    Fallback(_fuses_too_much, (PEEL,), (_FUSE_LESS,)),
    Fallback(_tiles_in_vain, (_DATA_TILING,)),
    Fallback(lambda x: any(map(x.may_drop, (*TUNING, PEEL))), (*TUNING, PEEL), is_costly=True),
)


def after_failure(attempt: Attempt) -> tuple[tuple[str, ...], str, bool]:
    """The next flags, a line that says so, and whether that is worth a warning."""
    if (row := next((each for each in FALLBACKS if each.applies(attempt)), None)) is None:
        raise attempt.failure
    dropped = list(filter(attempt.may_drop, row.dropped))
    text = (
        f"iree-compile failed with {' and '.join(dropped or TUNING)} ({attempt.failure.cause}), so "
    )
    text += f"the model was compiled {f'with {row.added[0]}' if row.added else 'without'}"
    flags = *(each for each in attempt.flags if each not in dropped), *row.added
    return flags, text + ", and may be up to 5× slower" * row.is_costly, row.is_costly
