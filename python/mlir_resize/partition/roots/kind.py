"""All that the partitioner has to know of one kind of root."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from mlir_resize.graph.nodes import Node, Role
from mlir_resize.outcome import Outcome
from mlir_resize.partition.chains.chain import Chain
from mlir_resize.partition.chains.forward import Note
from mlir_resize.partition.chains.walker import FusionScope, RootReader
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.plan import Group, Plan
from mlir_resize.targets.target import Target


@dataclass(frozen=True)
class Options:
    """The options of a conversion pass, whichever target it has."""

    target: Target
    machine: Machine | None
    pools: bool = False
    fuse: bool = False
    convolutions: bool = False
    samplers: bool = False
    form: str = "auto"
    strategy: str = "auto"
    is_whole: bool = False
    """Whether the whole model is ours to lower, as in a pipeline, and not only its roots."""

    @property
    def cpu(self) -> Machine:
        assert self.machine is not None, "only a target with kernels has a machine"
        return self.machine


@dataclass(frozen=True)
class Kind:
    roles: Sequence[Role]
    """The nodes of an earlier role are planned first."""
    is_taken: Callable[[Node, Options], bool]
    read: RootReader
    chains: Callable[[Node, FusionScope, Note], Iterator[Chain]]
    """The chains around a node. The longest comes first, and the last one holds the node alone."""
    describe: Callable[[Node], str]
    planners: Mapping[str, Callable[[Chain, Options], Plan]]
    """The planner for each target that has a form, by the target's name."""
    is_optional: bool = False
    """Whether the op is right without us too, so that leaving it is no refusal."""
    fall_back: Callable[[Node, Outcome, Options], Group | Outcome] = lambda _, outcome, __: outcome
    """This may find another way for a node that got no plan."""


def joined(lengths: Sequence[object]) -> str:
    return "×".join("?" if length is None else str(length) for length in lengths)
