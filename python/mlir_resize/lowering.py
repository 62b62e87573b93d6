"""What passes and pipelines share: options, and two ways to run."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from mlir_resize.outcome import Diagnostic, LoweringError, Outcome, Report, ResizeWarning


@dataclass(frozen=True, kw_only=True)
class Lowering:
    """The fields of a subclass are its options."""

    NAME: ClassVar[str]
    """Its flag in `resize-opt`."""

    strict: bool = False

    def _apply(self, op: ir.Operation, report: Report) -> None:
        raise NotImplementedError

    def run(self, module: ir.Module | ir.Operation, report: Report | None = None) -> list[Outcome]:
        """Rewrites a module or a function in place. Raises `LoweringError` if it fails."""
        outcomes: list[Outcome] = []

        def record(outcome: Outcome) -> None:
            outcomes.append(outcome)
            if report is not None:
                report(outcome)

        with module.context, ir.Location.unknown():
            self._apply(module.operation, record)
        return outcomes

    def add_to(self, pass_manager: PassManager, report: Report | None = None) -> None:
        """Appends this as a Python pass. Without `report`, a match failure is a `ResizeWarning`."""

        def run(op: ir.Operation, pass_: Any) -> None:
            try:
                self.run(op, report or (None if self.strict else warn_if_refused))
            except LoweringError as error:
                for diagnostic in error.diagnostics:
                    _location(diagnostic, op.context).emit_error(diagnostic.message)
                pass_.signal_pass_failure()

        pass_manager.add(run, name=type(self).__name__, argument=self.NAME)


def warn_if_refused(outcome: Outcome) -> None:
    if not outcome.lowered:
        warnings.warn(str(Diagnostic.of(outcome, "warning")), ResizeWarning, stacklevel=2)


def check_choice(option: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise ValueError(f"unknown {option} {value!r}; use one of {', '.join(map(str, choices))}")


def _location(diagnostic: Diagnostic, context: ir.Context) -> ir.Location:
    file, *position = diagnostic.location.rsplit(":", 2)
    if len(position) == 2 and all(number.isdecimal() for number in position):
        return ir.Location.file(file, *map(int, position), context=context)
    return ir.Location.name(diagnostic.location, context=context)
