"""Samplers as a kernel's producer.

A workgroup works out the taps of a chunk of points into a `table`, and all channels then share it.
The lanes of a vector are `points` where there are few channels, and `channels` where there are
many. RoiAlign's `boxes` take the second way too. `schedule` picks, and `kernel` has the loops.
"""

from mlir_resize.language.expressions import Sampled, WholeSampler, leaves
from mlir_resize.language.region import Region
from mlir_resize.targets.cpu.frame.endings import ending_of
from mlir_resize.targets.cpu.frame.kernel import check_tensors
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.sampler.boxes import BoxKernel
from mlir_resize.targets.cpu.sampler.kernel import GridKernel
from mlir_resize.targets.cpu.sampler.schedule import best_schedule
from mlir_resize.targets.plan import Plan
from resize_core.failure import MatchFailure
from resize_core.quantities import certainly, equal


def plan(region: Region, machine: Machine) -> Plan:
    if ending_of(region).REDUCED_AXES:
        raise MatchFailure("a sampler's kernel does not end in an argmax")
    if any(certainly(equal(length, 0)) for length in region.shape):
        raise MatchFailure("it is empty")
    check_tensors(region)
    if any(leaves(region.body, WholeSampler)):
        boxes = BoxKernel.planned(region, machine)
        return boxes.as_plan(boxes.channels)
    schedule = best_schedule(region, list(leaves(region.body, Sampled)), machine)
    return GridKernel(region, machine.lanes(), schedule).as_plan(schedule)
