"""What passes and pipelines share: options, and two ways to run."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, TypeVar

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from mlir_resize.outcome import (
    Diagnostic,
    LoweringError,
    Outcome,
    Report,
    ResizeError,
    ResizeWarning,
)
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.target import Target
from mlir_resize.torch_ir.upstream import blaming

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Lowering(ABC):
    """The fields of a subclass are its options."""

    NAME: ClassVar[str]
    """The pass's flag in `resize-opt`."""

    IS_OPTIONAL: ClassVar[bool] = False
    """Whether it only optimises, so that an op which it leaves alone needs no warning."""
    strict: bool = False

    def __post_init__(self) -> None:
        for option, choices in self.choices().items():
            check_choice(option, getattr(self, option), choices)

    @classmethod
    def choices(cls) -> dict[str, tuple[object, ...]]:
        """The values of those options that take only some."""
        return {each.name: each.metadata["choices"] for each in fields(cls) if each.metadata}

    @property
    def warns(self) -> bool:
        """Whether an outcome that is not `lowered` is a warning."""
        return not (self.strict or self.IS_OPTIONAL)

    @abstractmethod
    def _apply(self, op: ir.Operation, report: Report) -> None: ...

    def run(self, module: ir.Module | ir.Operation, report: Report | None = None) -> list[Outcome]:
        """Rewrites a module or a function in place. Raises `LoweringError` if it fails."""
        if not isinstance(module, ir.Module | ir.Operation | ir.OpView):
            raise ResizeError("this is no module of torch-mlir's; convert it with import_mlir")
        outcomes: list[Outcome] = []
        try:
            with module.context, ir.Location.unknown(), blaming(module.operation):
                self._apply(module.operation, outcomes.append)
        finally:
            # The caller's own function runs outside, so that what it raises stays as it is.
            if report is not None:
                for outcome in outcomes:
                    report(outcome)
        return outcomes

    def add_to(self, pass_manager: PassManager, report: Report | None = None) -> None:
        """Appends this as a Python pass. Without `report`, a match failure is a `ResizeWarning`."""

        def run(op: ir.Operation, pass_: Any) -> None:
            try:
                self.run(op, report or (warn_if_refused if self.warns else None))
            except LoweringError as error:
                for diagnostic in error.diagnostics:
                    diagnostic.location.to_ir(op.context).emit_error(diagnostic.message)
                pass_.signal_pass_failure()

        pass_manager.add(run, name=type(self).__name__, argument=self.NAME)


@dataclass(frozen=True, kw_only=True)
class TargetLowering(Lowering):
    TARGET: ClassVar[Target]

    @property
    def _machine(self) -> Machine | None:
        """What the target's kernels are tuned for, if it has any."""
        return None


def one_of(choices: Sequence[T], default: T) -> T:
    """Declares an option that takes only these values."""
    return field(default=default, metadata={"choices": tuple(choices)})


def warn_if_refused(outcome: Outcome) -> None:
    if outcome.refused:
        warnings.warn(str(Diagnostic.of(outcome, "warning")), ResizeWarning, stacklevel=2)


def check_choice(option: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        known = ", ".join(str(each) for each in choices if each is not None)
        raise ValueError(f"unknown {option} {value!r}; use one of {known}")
