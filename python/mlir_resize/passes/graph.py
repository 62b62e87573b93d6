"""A function as a graph of planned regions. All of them are planned before the first is emitted."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from torch_mlir import ir

from mlir_resize.ops.table import CLAIMED
from mlir_resize.passes import rewrite, shapes
from mlir_resize.passes.rewrite import Match
from mlir_resize.torch_ir.upstream import blaming


@dataclass
class RegionGraph:
    regions: list[Match] = field(default_factory=list)

    @contextmanager
    def planning(self) -> Iterator[None]:
        """A context in which the ops of each region that is added are closed to the others."""
        try:
            yield
        finally:
            for op in (op for each in self.regions for op in each.chain.replaced):
                if CLAIMED in op.attributes:
                    del op.attributes[CLAIMED]

    def add(self, region: Match) -> None:
        self.regions.append(region)
        for op in region.chain.replaced:
            op.attributes[CLAIMED] = ir.UnitAttr.get()
        # A later region can then be planned for the lengths that this one really gives.
        shapes.narrow(region.chain.result, region.chain.shape)

    def edges(self) -> dict[int, set[int]]:
        """Maps the number of each region to the numbers of those whose results it reads."""
        makers = {each.chain.result: number for number, each in enumerate(self.regions)}
        return {
            number: {makers[x] for x in rewrite.inputs_of(each.chain) if x in makers} - {number}
            for number, each in enumerate(self.regions)
        }

    def emit(self) -> None:
        """A plan holds the values that it reads, so it is emitted before those are replaced."""
        for number in reversed(list(TopologicalSorter(self.edges()).static_order())):
            with blaming(self.regions[number].roots[0]):
                rewrite.replace(self.regions[number], lambda op: op.erase())
