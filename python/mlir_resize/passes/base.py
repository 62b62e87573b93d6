"""What passes and pipelines share: options, stages, and two ways to run."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, TypeAlias, TypeVar

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from mlir_resize.graph.nodes import Graph
from mlir_resize.outcome import (
    Diagnostic,
    LoweringError,
    Outcome,
    Place,
    Report,
    ResizeError,
    ResizeWarning,
)
from mlir_resize.partition.roots.kind import Options
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.plan import Group
from mlir_resize.targets.target import Target
from mlir_resize.torch_ir.bridge import load_dialects
from mlir_resize.torch_ir.upstream import blaming

T = TypeVar("T")


@dataclass
class Run:
    """What the stages of one run hand on to each other."""

    lowering: Any
    op: ir.Operation
    outcomes: list[Outcome] = field(default_factory=list)
    graph: Graph = field(init=False)
    groups: list[Group] = field(default_factory=list)
    origins: Mapping[Place, str] = field(default_factory=dict)
    """The op that the user's model has at each place."""
    is_onnx: bool = False

    @property
    def has_refusals(self) -> bool:
        return any(each.refused for each in self.outcomes)


Stage: TypeAlias = Callable[[Run], None]
"""A step of a pass. Its name and the first line of its docstring are what users see of it."""
Watch: TypeAlias = Callable[[str], AbstractContextManager[object]]


def name_of(stage: Stage) -> str:
    return stage.__name__.replace("_", "-")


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
    def stages(self) -> Sequence[Stage]: ...

    def run(
        self,
        module: ir.Module | ir.Operation,
        report: Report | None = None,
        *,
        watch: Watch = nullcontext,
    ) -> list[Outcome]:
        """Rewrites a module or a function in place. Raises `LoweringError` if it fails.

        Each stage runs inside the context that `watch` gives for its name.
        """
        if not isinstance(module, ir.Module | ir.Operation | ir.OpView):
            raise ResizeError("this is no module of torch-mlir's; convert it with import_mlir")
        run = Run(self, module.operation)
        try:
            for stage in self.stages():
                with watch(name_of(stage)), inside(run.op):
                    stage(run)
        finally:
            # The caller's own function runs outside, so that what it raises stays as it is.
            for outcome in run.outcomes if report else ():
                report(outcome)  # type: ignore[misc]
        return run.outcomes

    def add_to(self, pass_manager: PassManager, report: Report | None = None) -> None:
        """Appends this as a Python pass. Without `report`, a match failure is a `ResizeWarning`."""
        self._add(pass_manager, self.NAME, lambda op: self.run(op, self._reporting(report)))

    def _reporting(self, report: Report | None) -> Report:
        return report or (warn_if_refused if self.warns else lambda _: None)

    def _add(self, manager: PassManager, name: str, work: Callable[[ir.Operation], object]) -> None:
        def run(op: ir.Operation, pass_: Any) -> None:
            try:
                work(op)
            except LoweringError as error:
                for diagnostic in error.diagnostics:
                    diagnostic.location.to_ir(op.context).emit_error(diagnostic.message)
                pass_.signal_pass_failure()

        manager.add(run, name=type(self).__name__, argument=name)


@contextmanager
def inside(op: ir.Operation) -> Iterator[None]:
    with op.context, ir.Location.unknown(), blaming(op):
        yield


@dataclass(frozen=True, kw_only=True)
class TargetLowering(Lowering):
    TARGET: ClassVar[Target]

    @property
    def _machine(self) -> Machine | None:
        """What the target's kernels are tuned for, if it has any."""
        return None

    def options(self, context: ir.Context) -> Options:
        """Also makes the context ready for the target's ops."""
        load_dialects(context)
        self.TARGET.declare(context)
        own = {x.name: getattr(self, x.name) for x in fields(Options) if hasattr(self, x.name)}
        return Options(self.TARGET, self._machine, **own)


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
