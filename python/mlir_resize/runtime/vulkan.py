"""Steers around what IREE 3.14 gets silently wrong on Vulkan."""

import re
from collections.abc import Sequence

from torch_mlir import ir

from mlir_resize.builder.value import Value, constants_before, emit, index, index_type
from mlir_resize.outcome import ResizeError
from mlir_resize.torch_ir.upstream import ops_in

NARROW_TYPES = (
    "cap:Int8,cap:Int16,cap:Float16,cap:StorageBuffer8BitAccess,cap:StorageBuffer16BitAccess,"
    "ext:SPV_KHR_8bit_storage,ext:SPV_KHR_16bit_storage"
)
"""Without these IREE emulates 8 and 16 bits, and gets even x + x wrong."""

_REDUCTIONS = ("linalg.reduce", "linalg.pooling_", "tosa.reduce_", "tosa.avg_pool", "tosa.max_pool")


def isolate_reductions(module: ir.Operation) -> None:
    """IREE fuses a reduction with a user that broadcasts it, but lets the threads race."""
    module.context.allow_unregistered_dialects = True
    for op in filter(_reduces, ops_in(module)):
        for result in op.results:
            with op.location, constants_before(op), ir.InsertionPoint.after(op):
                users = [(use.owner, use.operand_number) for use in result.uses]
                isolated = _behind_a_barrier(result)
            for user, number in users:
                user.operands[number] = isolated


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


def _reduces(op: ir.Operation) -> bool:
    if op.name == "linalg.generic":
        return "reduction" in str(op.attributes["iterator_types"])
    return bool(op.name.startswith(_REDUCTIONS))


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
