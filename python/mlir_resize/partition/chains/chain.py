"""A root with the nodes that are lowered together with it."""

from dataclasses import dataclass
from functools import cached_property

from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.language.expressions import Shape
from mlir_resize.language.region import Region


@dataclass(frozen=True)
class Chain:
    region: Region
    shape: Shape
    """The shape of the chain's result."""
    sources: tuple[Edge, ...]
    """The tensors that the region reads."""
    nodes: tuple[Node, ...]
    """Each comes after those that it reads. The last one gives the region's result."""
    is_portable: bool = False
    """Whether the chain is a sampler as it was read, for the form that any target has."""

    @property
    def result(self) -> Edge:
        """The last node's result. Of a max's values and indices, it is the one that is read."""
        end = self.nodes[-1]
        return next((each for each in end.outputs if each.readers), end.output)

    @cached_property
    def replaced(self) -> list[Node]:
        """The nodes that go when the chain is emitted. One that has a reader outside stays."""
        found = [self.nodes[-1]]
        for node in reversed(dict.fromkeys(self.nodes[:-1])):
            is_stored = any(each.layout for each in node.outputs)
            if not is_stored and all(each in found or each.is_claimed for each in node.readers):
                found.append(node)
        return found
