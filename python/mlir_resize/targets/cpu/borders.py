"""Fills what a pad adds around a kernel's result, in workgroups of their own."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from mlir_resize.builder.control import loop
from mlir_resize.builder.vectors import Buffer
from mlir_resize.targets.cpu.access import Access
from mlir_resize.targets.cpu.formula import Formula
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.sink import Output
from mlir_resize.targets.cpu.sweep import Span, sweep
from mlir_resize.targets.cpu.tiles import unravel
from resize_core.expressions import Shape, View
from resize_core.quantities import Quantity, any_of, select
from resize_core.region import Padding

WORKGROUPS = 4
_PREFETCH_ELEMENTS = 1024


def fill(
    padding: Padding,
    whole: Shape,
    layout: Layout,
    number: Quantity,
    lanes: int,
    inputs: Mapping[int, Buffer],
    output: Buffer,
) -> None:
    """Does share `number` of the padded rows. `layout` is that of the body."""
    extents = (*layout.planes, layout.rows)
    outer = [d for d in range(len(whole)) if d < layout.row_dimensions[0]]
    # Every dimension before the row is an index of its own, also those that were of length 1.
    layout = replace(
        layout,
        planes=tuple(replace(extents[0], dimensions=(d,)) for d in outer),
        rows=replace(layout.rows, dimensions=()),
    )
    formula = Formula(padding.border, whole, layout, inputs)
    view = View.whole(padding.border.element, 0, whole)
    sink = Output(Access(view, whole, layout, output), _PREFETCH_ELEMENTS)
    first, *others = whole[len(outer) :]
    pixel, (before, after) = math.prod(others), padding.pads[len(outer)]
    width, rows = first * pixel, math.prod(whole[d] for d in outer)

    with loop(number * rows // WORKGROUPS, (number + 1) * rows // WORKGROUPS) as row:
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
        for span in spans:
            sweep(span, lanes, partial(formula, position), partial(sink.store, position))
