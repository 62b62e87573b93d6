"""Convolutions of every kind as a kernel's producer, by `resize_core.phases`.

A workgroup takes one tile of positions at a time through three steps, in memory of its own:

    stage: pad, and split into planes ─ multiply: mix the channels ─ finish: interleave, and store

`schedule` has the layout that the steps share, `choose` picks one, and `weights` packs for it.
"""

from mlir_resize.language.expressions import Convolved
from mlir_resize.language.region import Region
from mlir_resize.targets.cpu.convolution.choose import best_schedule
from mlir_resize.targets.cpu.convolution.kernel import ConvolutionKernel, row_axes
from mlir_resize.targets.cpu.frame.endings import ending_of
from mlir_resize.targets.cpu.frame.kernel import free_stack
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.plan import Plan
from resize_core.failure import MatchFailure


def plan(region: Region, machine: Machine, is_direct: bool = False) -> Plan:
    (term,), ending = region.terms, ending_of(region)
    assert isinstance(term, Convolved)
    if ending.REDUCED_AXES:
        raise MatchFailure("a convolution's kernel does not end in a reduction")
    ending.check(row_axes(len(region.shape)))
    free_stack(region, has_pixels=False)
    schedule = best_schedule(term.convolution, machine, term.has_fixed_weights, is_direct)
    return ConvolutionKernel(region, machine.lanes(), schedule).as_plan(schedule)
