"""Stores the body inside a constant border, which workgroups of their own fill."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mlir_resize.builder.control import branch, loop
from mlir_resize.language.expressions import Expression, Shape, View
from mlir_resize.language.region import Padding
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.frame.access import Access, RowAxes
from mlir_resize.targets.cpu.frame.endings.store import Ending, Memory
from mlir_resize.targets.cpu.frame.source import Source
from mlir_resize.targets.cpu.frame.sweep import Span, sweep
from mlir_resize.targets.cpu.frame.tiles import share, unravel
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, any_of, select


class PadEnding(Ending):
    spec: Padding
    WORKGROUPS = costs.BORDER_WORKGROUPS

    @property
    def expressions(self) -> list[Expression]:
        return [self.spec.border]

    @property
    def shape(self) -> Shape:
        return tuple(
            n + sum(pads) for n, pads in zip(self.region.shape, self.spec.pads, strict=True)
        )

    def view(self, whole: Shape, start: Quantity = 0) -> View:
        starts = tuple((d, pads[0]) for d, pads in enumerate(self.spec.pads) if any(pads))
        return replace(super().view(whole), starts=starts)

    def check(self, axes: RowAxes) -> None:
        super().check(axes)
        if any(map(any, self.spec.pads[axes.row[0] + 1 :])):
            raise MatchFailure("it pads inside a pixel")

    def run(self, memory: Memory, own_number: Quantity, produce: Callable[[], None]) -> None:
        branch(own_number < 0, produce, partial(self._fill, memory, own_number))

    def _fill(self, memory: Memory, number: Quantity) -> None:
        """Does one share of the padded rows."""
        whole, padding, outer = memory.shape, self.spec, range(memory.axes.row[0])
        # Every dimension before the row is an index of its own, also those that were of length 1.
        axes = RowAxes((*((d,) for d in outer), ()), memory.axes.row)
        border = Source(padding.border, whole, axes, memory.inputs)
        output = Access(View.whole(padding.border.element, 0, whole), whole, axes, memory.output)
        first, *others = whole[len(outer) :]
        pixel, (before, after) = math.prod(others), padding.pads[len(outer)]
        width, rows = first * pixel, math.prod(whole[d] for d in outer)
        with loop(*share(number, self.WORKGROUPS, rows)) as row:
            places = unravel(row, tuple(whole[d] for d in outer))
            is_border = any_of(
                *(
                    (place < pads[0]) | (place >= length - pads[1])
                    for place, pads, length in zip(places, padding.pads, whole, strict=False)
                    if any(pads)
                )
            )
            position = (*places, 0)
            spans = [Span(0, select(is_border, width, before * pixel))]
            spans += [Span(select(is_border, width, width - after * pixel), width)] if after else []
            store = partial(output.store, position, ahead=costs.BORDER_ELEMENTS_AHEAD)
            for span in spans:
                sweep(span, memory.lanes, partial(border.load, position), store)
