"""For a wide filter on a row of dynamic length. No table would fit the stack, so none is kept."""

from mlir_resize.builder import vectors
from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.value import constant, float_type, vector_type
from mlir_resize.targets.cpu.forms import Resample, RowForm
from mlir_resize.targets.cpu.forms.computed import Blocks
from mlir_resize.targets.cpu.forms.lookup import BLOCK
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.sweep import Load, Store
from mlir_resize.targets.cpu.tiles import Tile
from resize_core.steps import Step
from resize_core.windows import normalised


def plan(layout: Layout, step: Step) -> RowForm:
    taps = layout.pixels.taps
    return RowForm("formula", _prepare, loads=taps, work=3 * taps, load_sites=BLOCK)


def _prepare(layout: Layout, tile: Tile) -> Resample:
    step, channels, blocks = layout.pixel_step, layout.channels, Blocks(tile.outputs)

    def resample(load: Load, store: Store) -> None:
        with loop(0, blocks.count) as block:
            outputs = blocks.outputs_of(block)
            window, channel = step.axis.footprint(outputs // channels), outputs % channels
            zero = constant(0, vector_type(BLOCK, float_type()))
            total, weights = Variable(zero), Variable(zero)
            with loop(0, step.taps, carrying=[total, weights]) as tap:
                indices = vectors.lanes_of(window.index(tap) * channels + channel)
                elements = [vectors.lane(load(each.to_index(), 1), 0) for each in indices]
                weight = window.raw_weight(tap)
                total.value = total.value + vectors.from_lanes(elements) * weight
                weights.value = weights.value + weight
            blocks.store(store, block, normalised(total.value, weights.value))

    return resample
