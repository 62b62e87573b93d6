"""Keeps the networks that pay, emits their blocks, and erases the ops that they stand for."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.builder import tensors
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import constants_before, create, float_type
from mlir_resize.chains.users import carriers, readers
from mlir_resize.networks.constants import erase_with_constants
from mlir_resize.networks.graph import Graph, Node
from mlir_resize.networks.reader import Reader
from mlir_resize.ops import table
from mlir_resize.outcome import Outcome
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.network import layers
from mlir_resize.targets.cpu.network.blocks import Block, grouped, pieces_of
from mlir_resize.targets.cpu.network.emit import Emitter
from mlir_resize.targets.cpu.network.layers import Map, Piece
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.lengths import LENGTH_READERS
from mlir_resize.torch_ir.types import TensorType, op_name, producer
from mlir_resize.torch_ir.upstream import blaming, ops_in
from resize_core.elements import ELEMENTS
from resize_core.quantities import Deferred

Lowered = Callable[[ir.Operation, str, list[ir.Operation]], Outcome]
"""Makes the outcome of a root from its form and the ops that are lowered with it."""


def lower(
    root: ir.Operation, machine: Machine, largest_tile: int, told: Lowered
) -> Iterator[Outcome]:
    for blocks in [op.regions[0].blocks for op in ops_in(root) if op.name == "func.func"]:
        if len(blocks) == 1:
            graph = Reader(machine.lanes(), largest_tile).read(blocks[0])
            if nodes := _paying(graph.nodes):
                yield from _Rewrite(graph, nodes, machine).run(told)


def _paying(nodes: list[Node]) -> list[Node]:
    """The nodes of the connected networks that are worth the transposes at their ends."""
    networks: dict[Map, list[Node]] = {}
    for node in nodes:
        read = (networks[each.map] for each in pieces_of(node.layer) if each.map in networks)
        joined = [node, *chain.from_iterable({id(each): each for each in read}.values())]
        networks |= dict.fromkeys((each.layer.result for each in joined), joined)

    def pays(network: list[Node]) -> bool:
        weights = [x.layer.weights for x in network if isinstance(x.layer, layers.Weighted)]
        is_deep = any(min(each.shape[:2]) >= costs.DEEP_CHANNELS for each in weights)
        has_labels = any(isinstance(x.layer, layers.Labels) for x in network)
        return is_deep or has_labels or len(weights) >= costs.FEWEST_CONNECTED

    kept = {key for key, each in {id(x): x for x in networks.values()}.items() if pays(each)}
    return [node for node in nodes if id(networks[node.layer.result]) in kept]


class _Rewrite:
    def __init__(self, graph: Graph, nodes: list[Node], machine: Machine) -> None:
        self._graph, self._machine = graph, machine
        maps = {node.layer.result for node in nodes}
        self._views = [
            op
            for op in graph.view_ops
            if all(x.map in maps for x in graph.views[op.results[0]].pieces)
        ]
        self._gone = {op for node in nodes for op in node.ops}
        imported = [graph.tensors.get(x.map) for node in nodes for x in node.layer.pieces]
        self._imported = {each for each in imported if each is not None}
        for op in reversed(self._views):
            if not any(map(self._is_needed, op.results)):
                self._gone.add(op)
                if op_name(op) == table.UNPACK and len(list(op.operands[0].uses)) == 1:
                    self._gone.add(producer(op.operands[0]))
        self._nodes = _live([each for node in nodes for each in self._with_export(node)])
        self._entry, self._sources = nodes[0].anchor.block, list[ir.Value]()
        self._values = bridge.RunTimeValues(self._sources, {})
        self._made: dict[Map, Tensor] = {}
        self._checked: set[int] = set()

    def _is_needed(self, value: ir.Value) -> bool:
        """Whether an op that stays reads the elements of this value."""
        staying = (op for op in readers(value) if op_name(op) not in LENGTH_READERS)
        return bool(self._imported & set(carriers(value)) or set(staying) - self._gone)

    def _with_export(self, node: Node) -> Iterator[Node]:
        yield node
        made = node.layer.result
        if node.value is not None and not made.is_planar and self._is_needed(node.value):
            layer = layers.Transposition((Piece.of(made),), Map(made.extent, made.blocks, True))
            yield Node(layer, node.anchor, value=node.value)

    def run(self, told: Lowered) -> list[Outcome]:
        by_layer = {node.layer: node for node in self._nodes}
        blocks = [(each, [by_layer[x] for x in each.layers]) for each in grouped(list(by_layer))]
        outcomes = [x for _, nodes in blocks for x in _outcomes(nodes, told)]
        for op in (op for op in self._views if op in self._gone and frontends.is_resize(op)):
            outcomes.append(told(op, "kernel (network, read in place)", []))
        if blocks:
            self._emit(blocks)
        erase_with_constants(self._entry.owner.operation, self._gone)
        return outcomes

    def _emit(self, blocks: list[tuple[Block, list[Node]]]) -> None:
        """Values are replaced only at the end, since the plans hold the old ones."""
        entry, exports = self._entry, []
        places = {op.operation: number for number, op in enumerate(entry)}
        with ir.InsertionPoint.at_block_begin(entry):
            anchor = create("builtin.unrealized_conversion_cast")
        with constants_before(anchor):
            with ir.InsertionPoint(anchor), blocks[0][1][-1].anchor.location:
                emitter = Emitter(self._machine, self._values, [x.layer for x in self._nodes])
            for block, nodes in sorted(blocks, key=lambda each: places[each[1][-1].anchor]):
                last = nodes[-1]
                locations = [op.location for node in nodes for op in node.ops]
                location = ir.Location.fused(locations or [last.anchor.location])
                with blaming(last.anchor), location, ir.InsertionPoint(last.anchor):
                    result = self._emit_block(emitter, block, nodes)
                    if block.result.is_planar and last.value is not None:
                        exports.append((last.value, _as_declared(result, last.value)))
            for value, replacement in exports:
                value.replace_all_uses_with(replacement)
            self._keep_lengths(dict(exports))
        anchor.erase()

    def _emit_block(self, emitter: Emitter, block: Block, nodes: list[Node]) -> Tensor:
        for check in (x for node in nodes for x in node.checks if id(x) not in self._checked):
            self._checked.add(id(check))
            self._values.check([check])
        for each in (x for x in block.inputs if x not in self._made):
            self._sources.append(self._graph.tensors[each])
            self._made[each] = self._values.source(len(self._sources) - 1)
        self._made[block.result] = emitter.emit(block, [self._made[x] for x in block.inputs])
        return self._made[block.result]

    def _keep_lengths(self, exports: dict[ir.Value, ir.Value]) -> None:
        """An op that reads only the shape of a value that is gone gets an empty tensor."""
        for value, view in self._graph.views.items():
            op = value.owner.operation
            if op in self._gone and value not in exports and set(readers(value)) - self._gone:
                with op.location, ir.InsertionPoint(op):
                    # The lengths are emitted anew, since those of a later block come too late.
                    values = bridge.RunTimeValues([], {})
                    planned = view.extent.batch, view.extent.height, view.extent.width
                    batch, *lengths = (values(_current(each, exports)) for each in planned)
                    padded = (n + sum(pads) for n, pads in zip(lengths, view.pads, strict=True))
                    empty = tensors.empty((batch, sum(view.blocks), *padded), float_type())
                    value.replace_all_uses_with(_as_declared(empty, value))


def _as_declared(tensor: Tensor, value: ir.Value) -> ir.Value:
    """Labels may lack the axis of the channels."""
    type_ = TensorType.ranked(value)
    shape = tensor.shape if len(type_.shape) == 4 else tensor.shape_with(1)
    return bridge.to_torch(tensors.reshaped(tensor, shape), ELEMENTS[type_.element], value.type)


def _current(length: Any, exports: dict[ir.Value, ir.Value]) -> Any:
    """A planned length, read from the tensors that have replaced those of the plan."""
    if isinstance(length, Deferred):
        return Deferred(length.name, *(_current(each, exports) for each in length.operands))
    return exports.get(length, length) if isinstance(length, ir.Value) else length


def _live(nodes: list[Node]) -> list[Node]:
    """The nodes that an export depends on. A view that stays outside leaves others behind."""
    needed, live = set[Map](), []
    for node in reversed(nodes):
        is_export = node.layer.result.is_planar and node.value is not None
        if is_export or node.layer.result in needed:
            needed.update(each.map for each in pieces_of(node.layer))
            live.append(node)
    return live[::-1]


def _outcomes(nodes: list[Node], told: Lowered) -> Iterator[Outcome]:
    roots = [node for node in nodes if node.form]
    company = f", band by band with {len(roots) - 1} more" * (len(roots) > 1)
    unrooted = [op for node in nodes if not node.form for op in node.ops]
    for node in roots:
        op, *others = [*node.ops, *unrooted] if node is roots[-1] else list(node.ops)
        yield told(op, f"kernel (network, {node.form}{company})", others)
