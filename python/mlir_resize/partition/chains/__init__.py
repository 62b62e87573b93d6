"""Finds the nodes around a root that can be lowered together with it, as one region in planes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from mlir_resize.graph.nodes import Node
from mlir_resize.partition.chains import forward
from mlir_resize.partition.chains.chain import Chain
from mlir_resize.partition.chains.forward import Note
from mlir_resize.partition.chains.matcher import read_chain
from mlir_resize.partition.chains.walker import FusionScope
from resize_core.failure import MatchFailure


def one_root(scope: FusionScope) -> FusionScope:
    return replace(scope, takes=())


def alone(root: Node, scope: FusionScope, note: Note) -> Chain:
    return read_chain([root], replace(one_root(scope), reads_before=False), note)


def fused(root: Node, scope: FusionScope, note: Note) -> Iterator[Chain]:
    """The chains that hold `root` and at least one more node, the longest first."""
    readable: list[tuple[list[Node], Chain]] = []
    for inside in forward.ends_after(root, note):
        try:
            readable.append((inside, read_chain(inside, scope, note)))
        except MatchFailure as failure:
            if len(inside) > 1 or not root.is_root:
                note(inside[len(readable[-1][0])] if readable else inside[-1], str(failure))
            break

    def ever_shorter(inside: list[Node], whole: Chain) -> Iterator[Chain]:
        """The chain, and then the same without other roots, the nodes before, or either."""
        yield whole
        behind = replace(scope, reads_before=False)
        for narrower in (one_root(scope), behind, one_root(behind)) if whole.nodes[1:] else ():
            with suppress(MatchFailure):
                yield read_chain(inside, narrower, lambda *_: None)

    seen: set[tuple[Node, ...]] = {(root,)}
    for chain in (each for found in readable[::-1] for each in ever_shorter(*found)):
        if chain.nodes not in seen:
            seen.add(chain.nodes)
            yield chain
