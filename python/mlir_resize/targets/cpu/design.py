"""Plans one kernel for a region: a schedule for each resize, in tiles that they can share."""

import math
from dataclasses import dataclass, replace

from mlir_resize.targets.cpu.access import COSTS, REPEATING_BYTES, Addressing
from mlir_resize.targets.cpu.choose import Result, choose
from mlir_resize.targets.cpu.layout import Layout
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.schedule import Schedule, padded
from mlir_resize.targets.cpu.tiles import STACK_BYTES, Room
from mlir_resize.targets.plan import Steps
from resize_core.expressions import Expression, Shape, View, leaves
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, is_int
from resize_core.region import Concatenation, Padding, Reduction, Region

_BAND_ROWS = 16
# A resize may bring two tables beside its input. `dispatch` keeps room for its output and a spill.
_MAX_TENSORS = 28
_CACHED_ELEMENTS = 2**21


@dataclass(frozen=True)
class Design:
    region: Region
    schedules: tuple[Schedule, ...]
    """One for each of the region's terms."""
    band: tuple[int, int] | None
    """The most rows and elements of a row that a workgroup makes, where they go on the stack."""
    cost: float
    """Instructions per element of the body, but for elementwise work, which is done anyway."""
    declined: tuple[str, ...]

    def __str__(self) -> str:
        return f"kernel ({'; '.join(map(str, self.schedules))})"


def design(region: Region, steps: list[Steps], machine: Machine) -> Design:
    """`steps` are those of each term."""
    terms, reduces = region.terms, isinstance(region.ending, Reduction)
    apart = {step.dimension for each in steps for step in each}
    if not all(steps):
        raise MatchFailure("a resize changes nothing")
    if reduces and 0 in apart:
        raise MatchFailure("it reduces an axis that is resized")
    apart |= {0} if reduces else set()
    layouts = [
        Layout.of(term.resize, each, machine.lanes(), apart)
        for term, each in zip(terms, steps, strict=True)
    ]
    if reduces and not layouts[0].planes:
        raise MatchFailure("an argmax needs rows to work on, which a single signal lacks")
    if any(
        each.channels != layouts[0].channels or len(each.planes) != len(layouts[0].planes)
        for each in layouts
    ):
        raise MatchFailure("only the run will tell whether the resizes have one layout")
    access_cost = _access_cost(region, layouts[0]) / machine.lanes()

    room, band = _room(region, layouts[0])
    may_fold = not region.ending and len(terms) == 1 and _are_plain(region)
    result = Result(may_fold, band is None and _waits_for_stores(region, layouts[0]))
    schedules, declined = zip(
        *(choose(*each, machine, room, result) for each in zip(terms, steps, layouts, strict=True)),
        strict=True,
    )
    cost = access_cost + sum(each.cost for each in schedules)
    return Design(region, schedules, band, cost, tuple(dict.fromkeys(sum(declined, ()))))


def output_view(region: Region, whole: Shape, start: Quantity = 0) -> View:
    """Where the body goes in a result of shape `whole`. `start` is its place in a concatenation."""
    view, ending = View.whole(region.body.element, 0, whole), region.ending
    if isinstance(ending, Reduction):
        return replace(view, axes=((), *view.axes))
    if isinstance(ending, Padding):
        starts = tuple((d, pads[0]) for d, pads in enumerate(ending.pads) if any(pads))
        return replace(view, starts=starts)
    return replace(view, starts=((ending.axis, start),)) if ending else view


def result_shape(region: Region) -> Shape:
    """But for the other parts of a concatenation."""
    if isinstance(region.ending, Padding):
        pairs = zip(region.shape, region.ending.pads, strict=True)
        return tuple(length + sum(pads) for length, pads in pairs)
    return region.shape[1:] if isinstance(region.ending, Reduction) else region.shape


def _are_plain(region: Region) -> bool:
    source = region.terms[0].source
    return isinstance(source, View) and source.is_whole and not any(leaves(region.body, View))


def _waits_for_stores(region: Region, layout: Layout) -> bool:
    """True of a large map in f32. Volumes and narrower types are bound by arithmetic."""
    # An open batch is one at least.
    size = math.prod(filter(is_int, region.shape))
    is_map = not any(each.step for each in layout.planes)
    is_wide = min(region.body.element.bits, region.terms[0].element.bits) >= 32
    return is_map and is_wide and size >= _CACHED_ELEMENTS


def _access_cost(region: Region, layout: Layout) -> float:
    whole = list(result_shape(region))
    if isinstance(region.ending, Concatenation):
        whole[region.ending.axis] += 1
    if Addressing(output_view(region, tuple(whole)), region.shape, layout).kind != "contiguous":
        raise MatchFailure("it would part the elements of a row")
    inner = layout.row_dimensions[0] + 1
    if isinstance(region.ending, Padding) and any(map(any, region.ending.pads[inner:])):
        raise MatchFailure("it pads inside a pixel")
    after = [region.ending.after] if isinstance(region.ending, Reduction) else []
    views = [view for each in (region.body, *after) for view in leaves(each, View)]
    kinds = [Addressing(view, region.shape, layout).kind for view in views]
    return sum(max(COSTS["gather" if kind == "planar" else kind] - 1, 0) for kind in kinds)


def _room(region: Region, layout: Layout) -> tuple[Room, tuple[int, int] | None]:
    """Shares the stack out."""
    everything: list[Expression] = [region.body, *(term.source for term in region.terms)]
    if isinstance(ending := region.ending, Padding | Reduction):
        everything += [ending.border] if isinstance(ending, Padding) else [ending.after]
    operands = sum(1 for each in everything for _ in leaves(each, View)) - len(region.terms)
    stack = STACK_BYTES - REPEATING_BYTES * operands * (layout.channels > 1)
    per_element = 4 * (len(region.terms) - 1) + 8 * isinstance(region.ending, Reduction)
    if operands + 3 * len(region.terms) > _MAX_TENSORS:
        raise MatchFailure("it reads more tensors than a dispatch takes")
    if stack < STACK_BYTES * 2 // 3:
        raise MatchFailure("its operands do not fit a workgroup's stack")
    if not per_element:
        return Room(stack), None
    unit, band_bytes = math.lcm(16, layout.channels), stack * 2 // 3
    width = max(band_bytes * 4 // 5 // (per_element * _BAND_ROWS) // unit, 1) * unit
    room = Room(tile_width=width)
    widest = padded(tiling.widest if (tiling := room.tiling(layout)) else width)
    rows = max(band_bytes // (per_element * widest) // 8 * 8, 4)
    rows = min(rows, layout.rows.out_length) if is_int(layout.rows.out_length) else rows
    left = stack - rows * widest * per_element
    return replace(room, stack_bytes=left // len(region.terms)), (rows, widest)
