"""All that the passes have to know of one kind of root."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize.chains.chain import Chain
from mlir_resize.chains.walker import FusionScope, Note, OpTest, RootReader
from mlir_resize.outcome import Outcome
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.plan import Plan
from mlir_resize.targets.target import Target


@dataclass(frozen=True)
class Options:
    """The options of a conversion pass, whichever target it has."""

    target: Target
    pools: bool
    convolutions: bool
    samplers: bool
    machine: Machine | None
    form: str
    strategy: str

    @property
    def cpu(self) -> Machine:
        assert self.machine is not None, "only a target with kernels has a machine"
        return self.machine


@dataclass(frozen=True)
class Kind:
    names: frozenset[str]
    is_root: OpTest
    taken: Callable[[Options], Sequence[OpTest]]
    """Which ops a pass with these options lowers. Those that pass an earlier test come first."""
    read: RootReader
    chains: Callable[[ir.Operation, FusionScope, Note], Iterator[Chain]]
    """The chains around an op. The longest comes first, and the last one holds the op alone."""
    describe: Callable[[ir.Operation], str]
    out_shape: Callable[[ir.Operation], Sequence[object]]
    """The lengths of the result. Those that are not whole numbers are dynamic."""
    planners: Mapping[str, Callable[[Chain, Options], Plan]]
    """The planner for each target that has a form, by the target's name."""
    is_hidden: OpTest = lambda _: True
    """Whether the op has to be kept from torch-mlir's conversion of ONNX."""
    is_optional: bool = False
    """Whether the op is right without us too, so that leaving it is no refusal."""
    fall_back: Callable[[ir.Operation, Outcome, Options], Outcome] = lambda _, outcome, __: outcome
    """May rewrite an op that got no plan in another way."""


def joined(lengths: Sequence[object]) -> str:
    return "×".join("?" if length is None else str(length) for length in lengths)
