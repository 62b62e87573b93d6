"""Runs a convolution that is next to a resize on the smaller side of it.

`resize_core.shifts` has the maths. `routes` finds what lies between the two ops, `costs` says
whether a move pays, and `rebuild` makes it.
"""

from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.networks.doublings import is_read_in_place
from mlir_resize.outcome import Outcome, Place, Report
from mlir_resize.passes.base import Lowering
from mlir_resize.passes.convolutions import costs, rebuild, routes
from mlir_resize.passes.rewrite import add_note
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.torch_ir.types import op_name
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.failure import MatchFailure


@dataclass(frozen=True, kw_only=True)
class ReorderResizeAndConvolution(Lowering):
    """Runs a convolution after an enlargement, or before a shrink, at the low resolution."""

    NAME = "reorder-resize-and-convolution"
    # A convolution that stays is still right, so there is nothing to be strict or to warn about.
    IS_OPTIONAL = True

    shifted_sums: bool = True
    """Also moves wider convolutions than 1×1. That pays where the resize becomes a kernel."""

    def _apply(self, op: ir.Operation, report: Report) -> None:
        reorder(op, self.shifted_sums, report=report)


def reorder(
    module: ir.Operation,
    resizes_cheaply: bool,
    machine: Machine | None = None,
    report: Report | None = None,
) -> None:
    """Moves the convolutions. Without `report`, each decision is noted on its resize.

    `machine` is set if convolutions will become kernels for it.
    """
    waiting = list(filter(frontends.is_resize, ops_in(module)))
    while waiting:
        op = waiting.pop(0)
        if (layer := routes.layer_near(op)) is None:
            continue
        name, subject = op_name(layer), (op_name(op), Place.of(op.location))
        try:
            route = routes.find(op, layer)
            if machine and is_read_in_place(op, layer):
                raise MatchFailure("a network reads the repeated pixels in place")
            share = costs.share_left(route, resizes_cheaply, machine)
            description = str(frontends.read(op))
            moving = [part.resize for part in route.parts if part.resize is not None]
            others = [each for each in waiting if each not in moving]
            made = rebuild.make(route, may_transpose=machine is not None)
        except MatchFailure as failure:
            if report:
                reason = f"{name} stays where it is: {failure}"
                report(Outcome(*subject, declined=(f"{name}: {failure}",), reason=reason))
            else:
                add_note(op, "declined", f"{name}: {failure}")
            continue
        form = f"{name} at the low resolution, with {share:.0%} of the multiplications"
        if report:
            report(Outcome(*subject, description, form))
        for each in [] if report else made:
            add_note(each, "fused", form)
        waiting = [*filter(frontends.is_resize, made), *others]
