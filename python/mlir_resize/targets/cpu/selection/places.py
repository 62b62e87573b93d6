"""NonZero. One dispatch counts, so that the result takes only the memory that it needs."""

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import (
    Value,
    constant,
    index,
    int_type,
    vector_type,
)
from mlir_resize.builder.vectors import reduced
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch
from mlir_resize.targets.cpu.selection.scans import each_where
from resize_core.quantities import Quantity

_COUNTED = 32


def places(mask: Tensor) -> Tensor:
    def count(workgroup: Workgroup, length: Quantity) -> None:
        flags, whole = workgroup.inputs[0], length // _COUNTED * _COUNTED
        sums = Variable(constant(0, vector_type(_COUNTED, int_type(32))))
        with loop(0, whole, _COUNTED, [sums]) as offset:
            sums.value += (flags.load(offset, _COUNTED) & 1).convert("arith.extui", int_type(32))
        total = Variable(reduced("add", sums.value))
        with loop(whole, length, carrying=[total]) as place:
            total.value += (flags.scalar(place) & 1).convert("arith.extui", int_type(32))
        workgroup.output.store_scalar(0, total.value)

    def write(workgroup: Workgroup, length: Quantity) -> None:
        found = Variable(index(0))

        def note(place: Value) -> None:
            workgroup.output.store_scalar(found.value, place)
            found.value += 1

        each_where(
            0, length, lambda at, lanes: workgroup.inputs[0].load(at, lanes) & 1 > 0, note, [found]
        )

    total = dispatch([mask], (1,), int_type(32), 1, mask.shape[0], count)[(0,)].to_index()
    return dispatch([mask], (total,), int_type(64), 1, mask.shape[0], write)
