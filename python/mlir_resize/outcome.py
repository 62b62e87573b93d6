"""What became of each resize, and the error of a lowering that failed."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from torch_mlir import ir


class Place(str):
    """A location as users read it, `file:line:column` or a name, that still knows its parts."""

    name: str
    line: int | None
    column: int

    def __new__(cls, name: str, line: int | None = None, column: int = 1) -> Self:
        place = super().__new__(cls, name if line is None else f"{name}:{line}:{column}")
        place.name, place.line, place.column = name, line, column
        return place

    @staticmethod
    def of(location: ir.Location) -> Place:
        # Loading a saved model needs this file, and no compiler.
        from torch_mlir import ir

        # A diagnostic's location comes as the base class.
        location = ir.Location.from_attr(location.attr, location.context)
        if isinstance(location, ir.FileLineColLoc):
            return Place(location.filename, location.start_line, location.start_col)
        if isinstance(location, ir.NameLoc):
            if not isinstance(location.child_loc, ir.UnknownLoc):
                return Place.of(location.child_loc)
            return Place(location.name_str or UNKNOWN_LOCATION)
        if isinstance(location, ir.CallSiteLoc):
            return Place.of(location.callee)
        if isinstance(location, ir.FusedLoc) and location.locations:
            return Place.of(location.locations[0])
        return UNKNOWN_LOCATION

    def to_ir(self, context: ir.Context) -> ir.Location:
        from torch_mlir import ir

        if self.line is None:
            return ir.Location.name(self.name, context=context)
        return ir.Location.file(self.name, self.line, self.column, context=context)


UNKNOWN_LOCATION = Place("<unknown>")
NO_RESIZE = (
    "the module has no resize; if the model has one, its exporter may have decomposed it, which "
    "import_torch and whole_resizes prevent"
)


@dataclass(frozen=True)
class Outcome:
    """One resize, convolution or sampler. Exactly one of `form` and `reason` is set."""

    op: str
    """Such as `onnx.Resize`."""
    location: Place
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
    fused: tuple[str, ...] = ()
    """The ops that were lowered together with it. `declined` says why others were not."""
    optional: bool = False
    """The op is right without us too, as a convolution is. Its `reason` is then no failure."""
    end: str | None = None
    """Why its group takes in no later op."""

    @property
    def lowered(self) -> bool:
        return self.reason is None

    @property
    def refused(self) -> bool:
        return not (self.lowered or self.optional)


Report = Callable[[Outcome], None]


@dataclass(frozen=True)
class Diagnostic:
    location: Place
    message: str
    severity: str = "error"

    @staticmethod
    def of(outcome: Outcome, severity: str = "error") -> Diagnostic:
        return Diagnostic(outcome.location, f"{outcome.op}: {outcome.reason}", severity)

    @staticmethod
    def from_mlir(diagnostic: ir.Diagnostic | ir.DiagnosticInfo) -> Diagnostic:
        severity = diagnostic.severity.name.lower()
        return Diagnostic(Place.of(diagnostic.location), diagnostic.message, severity)

    def __str__(self) -> str:
        return f"{self.location}: {self.severity}: {self.message}"


class ResizeError(Exception):
    """A model could not be imported, lowered, compiled or run. The message says why."""


class LoweringError(ResizeError):
    """A strict pass refused a resize, or another op stopped a pipeline."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__("\n".join(map(str, self.diagnostics)))


@contextmanager
def giving_reasons(outcomes: Iterable[Outcome]) -> Iterator[None]:
    """Where a later compiler fails on an op that we have declined, this adds why we did."""
    left = [each for each in outcomes if each.optional and each.reason]
    notes = [
        Diagnostic(x.location, f"{x.op} got no form of ours, since {x.reason}", "note")
        for x in left
    ]
    try:
        yield
    except LoweringError as error:
        places = {each.location for each in error.diagnostics}
        own = [each for each in notes if each.location in places]
        raise LoweringError([*error.diagnostics, *own]) if own else error from None
    except ResizeError as error:
        # A crash names no op, so any of them may be its cause.
        raise ResizeError("\n".join(map(str, [error, *notes[:3]]))) if notes else error from None


class NeedsShapes(ResizeError):
    """A model can be imported only once the lengths of its inputs are given."""


class ResizeWarning(UserWarning):
    """A pass that is not strict left a resize as it was, and had nobody to report to.

    Or a pipeline found no resize at all.
    """


_told: ContextVar[list[str]] = ContextVar("warnings")


def warn(message: str) -> None:
    """Warns the caller of a pipeline."""
    _told.get([]).append(message)
    warnings.warn(message, ResizeWarning, stacklevel=5)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Lists what `warn` is told meanwhile, so that a result from the cache can warn again."""
    token = _told.set(messages := list[str]())
    try:
        yield messages
    finally:
        _told.reset(token)
