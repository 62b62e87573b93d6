"""Makes a group of the networks in a function. What stays outside reads planes, as before."""

from collections.abc import Callable, Iterator
from functools import partial

from torch_mlir import ir

from mlir_resize.builder import tensors
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import constant_pool, float_type, int_type
from mlir_resize.graph.nodes import RESIZES, Edge, Graph, Layout, Node, Role
from mlir_resize.outcome import Outcome
from mlir_resize.partition.planes import lowered
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.network import emit, planner
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.dispatches import Dispatch, grouped
from mlir_resize.targets.cpu.network.maps import Map
from mlir_resize.targets.cpu.network.round_trips import without_round_trips
from mlir_resize.targets.cpu.shared import Shared
from mlir_resize.targets.plan import Group, emitting, why_it_ends
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.upstream import blaming


def planned(
    graph: Graph, form: str, machine: Machine, shared: Callable[[ir.Operation], Shared]
) -> Iterator[Group]:
    for network in list(planner.networks_in(graph, machine, form)):
        yield _Planned(network, shared(network.members[0].anchor.block.owner.operation)).group()


class _Planned:
    def __init__(self, network: Network, shared: Shared) -> None:
        self._network, self._shared, members = network, shared, network.members
        maps = {each.layer.result for each in members}
        read = (piece.map for each in members for piece in each.layer.pieces)
        self._sources = [network.tensors[each] for each in read if each in network.tensors]
        for edge in self._sources:
            edge.layout = Layout.PLANES
        self._gone = {node for each in members for node in each.nodes}
        leaving = [(x.edge, x.anchor) for x in members if x.edge and not x.layer.is_export]
        for node in sorted(network.views, key=lambda each: -each.place):
            x = network.placements[node.output]
            may_leave = node.output in network.exportable and network.is_regular(x)
            is_inside = all(each.map in maps for each in x.pieces)
            if is_inside and (may_leave or not any(map(self._is_needed, node.outputs))):
                self._gone.add(node)
                leaving += [(node.output, node)] * may_leave
        for edge, anchor in (each for each in leaving if self._is_needed(each[0])):
            network.export(edge, anchor)
        live = without_round_trips(_live(network.members))
        by_layer = {each.layer: each for each in live}
        self._dispatches = {x: [by_layer[n] for n in x.layers] for x in grouped(list(by_layer))}
        self._places = {
            layer: emit.reserve(layer, shared) for x in self._dispatches for layer in x.layers
        }

    def _is_needed(self, edge: Edge) -> bool:
        """Whether a node that stays, or a layer that wants other blocks, reads this in planes."""
        staying = (each for each in edge.readers if each not in self._gone)
        return edge.layout is Layout.PLANES or any(x.role is not Role.LENGTHS for x in staying)

    def group(self) -> Group:
        nodes = sorted(self._gone, key=lambda node: node.place)
        outcomes = [x for each in self._dispatches for x in self._outcomes(each)]
        form = "kernel (network, read in place)"
        outcomes += [lowered(node, form, [], None) for node in nodes if node.role in RESIZES]
        for node in nodes:
            node.is_claimed = True
            for edge in node.outputs:
                edge.layout = Layout.PLANES if self._is_needed(edge) else Layout.BLOCKS
        return Group(
            tuple(nodes), tuple(self._sources), partial(self._emit, nodes), tuple(outcomes)
        )

    def _outcomes(self, dispatch: Dispatch) -> Iterator[Outcome]:
        members, end = self._dispatches[dispatch], dispatch.end
        if members[-1].layer.is_export and (edge := members[-1].edge):
            end = f"it leaves the network, since {why_it_ends(edge, self._network.reasons)}"
        roots = [each for each in members if each.layer.form]
        company = f", band by band with {len(roots) - 1} more" * (len(roots) > 1)
        unrooted = [node for each in members if not each.layer.form for node in each.nodes]
        for each in roots:
            form, is_last = f"kernel (network, {each.layer.form}{company})", each is roots[-1]
            together = [*each.nodes, *unrooted * is_last]
            yield lowered(each.nodes[0], form, together, end if is_last else None)

    def _emit(self, nodes: list[Node]) -> dict[Edge, ir.Value]:
        values, made, checked, exports = bridge.RunTimeValues(), dict[Map, Tensor](), set[int](), {}
        in_order = sorted(self._dispatches.items(), key=lambda each: each[1][-1].anchor.place)
        with (
            ir.InsertionPoint.at_block_begin(nodes[0].block),
            nodes[0].op.location,
            constant_pool(),
        ):
            for dispatch, members in in_order:
                last, places = members[-1], [x.op.location for each in members for x in each.nodes]
                location = ir.Location.fused(places or [last.anchor.op.location])
                with blaming(last.anchor.op), location, ir.InsertionPoint(last.anchor.op):
                    for check in (
                        x for each in members for x in each.checks if id(x) not in checked
                    ):
                        checked.add(id(check))
                        values.check([check])
                    for each in (x for x in dispatch.inputs if x not in made):
                        made[each] = values.tensor(self._network.tensors[each])
                    inputs = [made[each] for each in dispatch.inputs]
                    result = emit.emit(dispatch, inputs, self._places, values, self._shared)
                    made[dispatch.result] = result
                    if last.layer.is_export and last.edge:
                        exports[last.edge] = _as_declared(result, last.edge)
        for node in nodes:
            for edge in node.outputs:
                if edge not in exports and set(edge.readers) - self._gone:
                    exports[edge] = self._without_elements(node, edge)
        return exports

    def _without_elements(self, node: Node, edge: Edge) -> ir.Value:
        """An op that reads only the lengths of a map gets an empty tensor."""
        x = self._network.placements[edge]
        with emitting(node) as values:
            shape = values((x.extent.batch, sum(x.blocks), x.extent.height, x.extent.width))
            return _as_declared(tensors.empty(shape, float_type()), edge)


def _as_declared(tensor: Tensor, edge: Edge) -> ir.Value:
    """Labels may lack an axis, and tokens do. Levels leave a network as floats."""
    if edge.element in ("si8", "ui8"):
        whole = tensors.mapped(
            tensor, int_type(32), lambda x: x.convert("arith.fptosi", int_type(32))
        )
        tensor = tensors.mapped(
            whole, int_type(8), lambda x: x.convert("arith.trunci", int_type(8))
        )
    if edge.rank == 3:
        tensor = tensors.collapsed(tensor, [1, 2, 1])
    return bridge.to_torch(tensor, edge.element)


def _live(members: list[Member]) -> list[Member]:
    """The members that an export depends on. A view that stays outside leaves others behind."""
    needed, live = set[Map](), []
    for each in reversed(members):
        if each.layer.is_export or each.layer.result in needed:
            needed.update(piece.map for piece in each.layer.reads)
            live.append(each)
    return live[::-1]
