"""Covers a graph with groups, and then emits them. Until all are planned, no IR changes.

Layouts come first: connected convolutions become `networks`, whose maps lie in blocks of channels.
Of the rest, each root takes its neighbours into a chain, in `planes`. In a whole model, the
`selections` and the heavy ops that are still left get forms of their own.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from torch_mlir import ir

from mlir_resize.graph.nodes import RESIZES, Edge, Graph, Layout, Node
from mlir_resize.outcome import Outcome
from mlir_resize.partition import networks, planes, quantisers, selections
from mlir_resize.partition.roots import KINDS
from mlir_resize.partition.roots.kind import Kind, Options
from mlir_resize.targets.cpu import lone
from mlir_resize.targets.cpu.network.builder import LARGEST_TILES
from mlir_resize.targets.cpu.shared import Shared
from mlir_resize.targets.plan import Group
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.constants import CONSTANTS
from mlir_resize.torch_ir.types import op_name
from mlir_resize.torch_ir.upstream import blaming
from mlir_resize.torch_ir.users import erase_unused


def partition(graph: Graph, options: Options) -> tuple[list[Group], list[Outcome]]:
    """Gives the groups, and what becomes of each root."""
    found: list[Group | Outcome] = []

    def add(planned: Iterable[Group | Outcome]) -> None:
        for each in planned:
            for edge in each.sources if isinstance(each, Group) else ():
                edge.layout = Layout.PLANES
            found.append(each)

    shared = cache(partial(Shared, options.machine))
    has_kernels = options.fuse and options.machine is not None
    if has_kernels and options.convolutions and options.form in LARGEST_TILES:
        add(networks.planned(graph, options.form, options.cpu, shared))
    if has_kernels and options.is_whole:
        add(quantisers.planned(graph))
    add(_chains(graph, options))
    if options.is_whole:
        add(selections.planned(graph, options.target.name))
    if has_kernels and options.is_whole:
        add(lone.planned(graph, options.convolutions, shared))
    outcomes = [x for each in found for x in (each.outcomes if isinstance(each, Group) else [each])]
    return [each for each in found if isinstance(each, Group)], outcomes


def _chains(graph: Graph, options: Options) -> Iterator[Group | Outcome]:
    """They come kind by kind, and within one in the order of their roots."""
    tried: list[tuple[Kind, Node, Group | Outcome]] = []
    for kind in KINDS:
        for node in (each for role in kind.roles for each in graph.nodes if each.role is role):
            if not node.is_claimed and kind.is_taken(node, options):
                with blaming(node.op):
                    tried.append((kind, node, planes.planned(node, kind, options)))
    for kind, node, found in tried:
        if isinstance(found, Group):
            yield found
        # A root that got no plan of its own may have joined the chain of a later one.
        elif not node.is_claimed:
            with blaming(node.op):
                yield kind.fall_back(node, found, options)


def emit(
    groups: Sequence[Group], erase: Callable[[ir.Operation], None] = lambda op: op.erase()
) -> None:
    """The old ops go only at the end, since a plan may read a length from any of them."""
    replacements = []
    for group in sorted(groups, key=lambda each: each.nodes[-1].place):
        for edge, value in group.emit().items():
            with value.owner.location, ir.InsertionPoint.after(value.owner):
                replacements.append((edge.value, ops.as_type(value, edge.value.type)))
            edge.value = value
    for old, new in replacements:
        old.replace_all_uses_with(new)
    nodes = {node for group in groups for node in group.nodes}
    roots = {node.op for node in nodes if node.is_root and node.is_claimed}
    # Weights that have been packed would otherwise be saved twice.
    nodes |= _makers_of_constants([x for n in nodes if n.role not in RESIZES for x in n.inputs])
    in_order = sorted(nodes, key=lambda node: node.place)
    for op in roots.intersection(
        erase_unused([x for n in in_order for x in (*n.absorbed, n.op)], erase)
    ):
        raise RuntimeError(f"{op_name(op)} is still in use after it was lowered")


def _makers_of_constants(edges: list[Edge]) -> set[Node]:
    found = set[Node]()
    while edges:
        node = (edge := edges.pop()).maker
        if edge.is_fixed and node and node not in found and (node.record or node.name in CONSTANTS):
            found.add(node)
            edges += node.inputs
    return found
