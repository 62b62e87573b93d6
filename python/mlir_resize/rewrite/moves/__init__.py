"""Runs a convolution that is next to a resize on the smaller side of it.

`resize_core.shifts` has the maths. `routes` finds what lies between the two ops, `costs` says
whether a move pays, and `rebuild` makes it. A move is written as ops of the torch dialect, since
it also serves the targets that leave convolutions to another compiler.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.nodes import RESIZES, Graph, Node
from mlir_resize.outcome import Report
from mlir_resize.rewrite.moves import costs, rebuild, routes
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.network import planner
from resize_core.failure import MatchFailure


@dataclass
class Mover:
    resizes_cheaply: bool
    machine: Machine | None = None
    """This is set if convolutions will become kernels for that machine."""
    report: Report = lambda _: None
    _fused: dict[ir.Operation, tuple[str, ...]] = field(default_factory=dict)
    _declined: dict[ir.Operation, tuple[str, ...]] = field(default_factory=dict)
    """What is noted of each resize has to outlast the graph, which is read anew after a move."""

    def move(self, graph: Graph) -> bool:
        """Makes the moves that touch no other. A resize that has moved may go further next time."""
        in_place = cache(partial(planner.read_in_place, graph, self.machine))
        moves, touched = list[tuple[Node, routes.Route, str, rebuild.Move]](), set[Node]()
        for node in (each for each in graph.nodes if each.role in RESIZES):
            layer = None if node.op in self._declined else routes.layer_near(node)
            # Whether a network reads a repeat in place depends on the moves in front of it.
            waits = touched & {node, layer} or (moves and layer and routes.factors_of(node))
            if layer and not waits and (found := self._plan(node, layer, in_place)):
                route = found[0]
                makers = {edge.maker for each in route.nodes for edge in each.inputs}
                if touched.isdisjoint([*route.nodes, *makers]):
                    touched.update(route.nodes)
                    moves.append((node, *found))
        for node in graph.nodes:
            node.fused = self._fused.get(node.op, node.fused)
            node.declined = self._declined.get(node.op, node.declined)
        for node, route, form, make in moves:
            described = node.outcome(str(node.read(records.Resizing).resize))
            self.report(replace(described, form=form, fused=()))
            for each in route.nodes:
                self._declined.pop(each.op, None)
                self._fused.pop(each.op, None)
            self._fused |= dict.fromkeys(make(), (*node.fused, form))
        return bool(moves)

    def _plan(
        self, resize: Node, layer: Node, in_place: Callable[[], set[Node]]
    ) -> tuple[routes.Route, str, rebuild.Move] | None:
        try:
            route = routes.find(resize, layer)
            is_3x3 = [each.count for each in route.mixer.taps] == [3, 3]
            if is_3x3 and routes.factors_of(resize) and {resize, layer} <= in_place():
                # Winograd's form saves as much there as the move would.
                raise MatchFailure("a network reads the repeated pixels in place")
            share = costs.share_left(route, self.resizes_cheaply, self.machine)
            make = rebuild.planned(route, may_transpose=self.machine is not None)
        except MatchFailure as failure:
            self._declined[resize.op] = declined = (f"{layer.name}: {failure}",)
            reason = f"{layer.name} stays where it is: {failure}"
            self.report(replace(resize.outcome(), declined=declined, reason=reason))
            return None
        form = f"{layer.name} at the low resolution, with {share:.0%} of the multiplications"
        return route, form, make
