"""Says how far each op can be trusted, since a user cannot tell torch-mlir's fault from ours.

`./dev published` holds these standings against the outside tests, and docs/support.md lists them.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum

from torch_mlir import ir

from mlir_resize.mends.table import MENDS
from mlir_resize.outcome import Diagnostic, Outcome, Place
from mlir_resize.read.table import ROLES
from mlir_resize.standings import refusals
from mlir_resize.standings.vetted import INLINED, VETTED
from mlir_resize.torch_ir.types import family, op_name
from mlir_resize.torch_ir.upstream import is_users, ops_in, users_name

_OURS = frozenset(map(family, ROLES))
_MENDED = frozenset(family(name) for mend in MENDS for name in mend.ops) | INLINED


class Standing(StrEnum):
    OURS = "ours"
    """The op gets a kernel or a form of ours."""
    VETTED = "vetted"
    """torch-mlir's lowering passes the op's outside tests."""
    MENDED = "mended"
    """Where torch-mlir's lowering is wrong, a pipeline first rewrites the op into vetted ones."""
    REFUSED = "refused"
    """The op is known to be wrong, to hang or to fail."""
    UNKNOWN = "unknown"
    """No test covers it."""


def standing_of(name: str) -> Standing:
    """An op that is not refused as such may still be refused for some of its options."""
    name = family(name)
    if name in refusals.ALWAYS:
        return Standing.REFUSED
    if name in _OURS:
        return Standing.OURS
    if name not in VETTED:
        return Standing.UNKNOWN
    return Standing.MENDED if name in _MENDED else Standing.VETTED


def refused_in(module: ir.Operation, origins: Mapping[Place, str]) -> Iterator[Outcome]:
    for op in ops_in(module):
        is_judged = is_users(op) or family(op_name(op)) in refusals.ALWAYS
        if is_judged and (reason := refusals.reason_for(op)):
            yield Outcome(users_name(op, origins), Place.of(op.location), reason=reason)


def warning_about_unknown_ops(module: ir.Operation) -> str | None:
    names = dict.fromkeys(family(op_name(op)) for op in ops_in(module) if is_users(op))
    if not (unknown := [name for name in names if standing_of(name) is Standing.UNKNOWN]):
        return None
    return (
        f"no test of ours covers how torch-mlir lowers {', '.join(unknown)}; compare the results "
        "with the framework's, as resize-run --check does"
    )


def where_to_cut(refused: Sequence[Outcome], is_onnx: bool) -> Diagnostic:
    """`refused` is in the model's order."""
    first, last = refused[0].location, refused[-1].location
    advice = (
        "onnx.utils.extract_model cuts a model, and onnxruntime can run the rest"
        if is_onnx
        else 'torch.compile(model, backend="mlir_resize") does that, and runs the rest in PyTorch'
    )
    ends = "this op, or the one after it" if first == last else f"this op, or the one after {last}"
    return Diagnostic(first, f"compile the part before {ends}; {advice}", "note")
