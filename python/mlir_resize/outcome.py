"""What became of each resize, and the error of a lowering that failed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize.torch_types import op_name

UNKNOWN_LOCATION = "<unknown>"


@dataclass(frozen=True)
class Outcome:
    """One resize op. Exactly one of `form` and `reason` is set."""

    op: str
    """Such as `onnx.Resize`."""
    location: str
    """`file:line:column` where the op has one."""
    description: str | None = None
    """What was read, if the op could be read."""
    form: str | None = None
    """What it was lowered to."""
    declined: tuple[str, ...] = ()
    """Why the forms that are preferred to `form` were not taken."""
    reason: str | None = None
    """Why it was left as it was."""
    caveat: str | None = None
    """What has to be told to the compiler that comes next, for the result to be right."""

    @property
    def lowered(self) -> bool:
        return self.reason is None


Report = Callable[[Outcome], None]


@dataclass(frozen=True)
class Diagnostic:
    location: str
    message: str
    severity: str = "error"

    @staticmethod
    def of(outcome: Outcome, severity: str = "error") -> "Diagnostic":
        return Diagnostic(outcome.location, f"{outcome.op}: {outcome.reason}", severity)

    @staticmethod
    def from_mlir(diagnostic: ir.Diagnostic | ir.DiagnosticInfo) -> "Diagnostic":
        severity = diagnostic.severity.name.lower()
        return Diagnostic(describe_location(diagnostic.location), diagnostic.message, severity)

    def __str__(self) -> str:
        return f"{self.location}: {self.severity}: {self.message}"


class ResizeError(Exception):
    """A model could not be imported, lowered, compiled or run. The message says why."""


class LoweringError(ResizeError):
    """A strict pass refused a resize, or another op stopped a pipeline."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__("\n".join(map(str, self.diagnostics)))

    @staticmethod
    def at(op: ir.Operation, message: str) -> "LoweringError":
        location = describe_location(op.location)
        return LoweringError([Diagnostic(location, f"{op_name(op)}: {message}")])


class ResizeWarning(UserWarning):
    """A pass that is not strict left a resize as it was, and had nobody to report to."""


def describe_location(location: ir.Location) -> str:
    # A diagnostic's location comes as the base class.
    location = ir.Location.from_attr(location.attr, location.context)
    if isinstance(location, ir.FileLineColLoc):
        return f"{location.filename}:{location.start_line}:{location.start_col}"
    if isinstance(location, ir.NameLoc):
        is_bare = isinstance(location.child_loc, ir.UnknownLoc)
        if is_bare:
            return str(location.name_str or UNKNOWN_LOCATION)
        return describe_location(location.child_loc)
    if isinstance(location, ir.CallSiteLoc):
        return describe_location(location.callee)
    if isinstance(location, ir.FusedLoc) and location.locations:
        return describe_location(location.locations[0])
    return UNKNOWN_LOCATION
