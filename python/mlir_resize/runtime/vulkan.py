"""Steers around what IREE 3.14 gets silently wrong on Vulkan."""

import re
from collections.abc import Sequence

from torch_mlir import ir

from mlir_resize.builder.value import Value, constants_before, emit, index, index_type
from mlir_resize.outcome import ResizeError
from mlir_resize.torch_ir.upstream import ops_in, run_passes

NARROW_TYPES = (
    "cap:Int8,cap:Int16,cap:Float16,cap:StorageBuffer8BitAccess,cap:StorageBuffer16BitAccess,"
    "ext:SPV_KHR_8bit_storage,ext:SPV_KHR_16bit_storage"
)
"""Without these IREE emulates 8 and 16 bits, and gets even x + x wrong."""


def isolate_loops(module: ir.Operation) -> None:
    """Fuses what can be one loop nest, and keeps IREE from putting two of those in a dispatch.

    It would share each out to the threads in its own way, with no barrier in between.
    """
    module.context.allow_unregistered_dialects = True
    run_passes(module, "func.func(linalg-fuse-elementwise-ops)")
    for op in filter(_is_a_loop_nest, ops_in(module)):
        for result in op.results:
            users = [(use.owner, use.operand_number) for use in result.uses]
            with op.location, constants_before(op), ir.InsertionPoint.after(op):
                isolated = _behind_a_barrier(result)
            for user, number in users:
                user.operands[number] = isolated


def _is_a_loop_nest(op: ir.Operation) -> bool:
    is_constant = op.name.startswith("tosa.const")
    return not is_constant and op.name.startswith(("linalg.generic", "linalg.pooling_", "tosa."))


def _behind_a_barrier(x: ir.Value) -> ir.Value:
    """The barrier hides the dynamic lengths too, so they are stated again."""
    type_ = ir.RankedTensorType(x.type)
    lengths = [
        emit("tensor.dim", [Value(x), index(axis)], index_type())
        for axis in range(type_.rank)
        if type_.is_dynamic_dim(axis)
    ]
    hidden = emit("util.optimization_barrier", [Value(x)], type_)
    return emit("flow.tensor.tie_shape", [hidden, *lengths], type_).raw


def check_subgroups(chip: str, sizes: Sequence[int]) -> None:
    """Code for another chip loads and runs, but sums the wrong threads."""
    import iree.runtime as rt

    try:
        driver = rt.get_driver("vulkan")
        about = driver.dump_device_info(driver.query_available_devices()[0]["device_id"])
    except (RuntimeError, ValueError, IndexError):
        # Opening the device comes next, and says why there is none.
        return
    least, most = (int(re.findall(rf"{end}SubgroupSize=(\d+)", about)[0]) for end in ("min", "max"))
    if lacking := [size for size in sizes if not least <= size <= most]:
        raise ResizeError(
            f"the model is compiled for {chip}, but this device has no subgroups of {lacking[0]} "
            "threads; name its own chip, or none"
        )
