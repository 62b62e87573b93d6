"""One of IREE's devices, and how arrays get onto it and back. On a CPU neither way copies."""

import ctypes
from typing import Any

import numpy as np

from mlir_resize.outcome import ResizeError
from mlir_resize.runtime import buffers, process
from mlir_resize.runtime.arrays import address_of, as_array
from mlir_resize.runtime.lifetimes import in_order
from mlir_resize.runtime.threads import default_threads, driver_for
from resize_core.tables import Array

# IREE's kernels take every buffer to be aligned so, and use instructions that trap if it is not.
_ALIGNMENT = 64
_FLOATS = {"float16": "FLOAT_16", "float32": "FLOAT_32", "float64": "FLOAT_64"}
_ELEMENTS = _FLOATS | {"bfloat16": "BFLOAT_16", "bool": "BOOL_8"}

IREE_ERRORS = (RuntimeError, ValueError, IndexError)
"""What its bindings raise, by the code of the status."""


def cause(error: BaseException) -> str:
    """IREE's messages are `where: STATUS; what; ...`."""
    where, *rest = str(error).partition("\n")[0].split("; ")
    if where.endswith("RESOURCE_EXHAUSTED") and "alloc" in str(error):
        return "out of memory"
    if "Expected dim size > 0" in str(error):
        # These are the words of a check that torch-mlir adds.
        return "a length that follows from an input's shape is 0, which a Reshape cannot take"
    return "; ".join(filter(None, rest)) or where


class _Mapping:
    """The base of a result, which keeps the result's device alive."""

    __slots__ = ("__array_interface__", "_held")

    def __init__(self, array: Array, device: "Device") -> None:
        self.__array_interface__, self._held = array.__array_interface__, in_order(array, device)


class Device(process.Resource):
    """Each model gets a device, and so a cache of buffers, of its own."""

    def __init__(self, driver: str, threads: int | None) -> None:
        import iree.runtime as rt

        if process.is_forked and not driver.startswith("local"):
            raise ResizeError(f"a forked process cannot use the {driver} device; spawn it instead")
        super().__init__()
        threads = (threads or default_threads()) if driver == "local-task" else None
        # A lone worker would only make the calling thread wait for it.
        driver = "local-sync" if process.is_forked or threads == 1 else driver
        self.rt, self.is_host = rt, driver.startswith("local")
        self.is_threaded = driver == "local-task"
        self.kept: list[Any] = []
        """What the workers may use. It is freed only after the device, which waits for them."""
        # GPU drivers pool their memory themselves, and Vulkan's cannot allocate behind a cache.
        allocators = [buffers.ALLOCATOR] if self.is_host else []
        try:
            hal = driver_for(driver, threads).create_default_device(allocators=allocators)
        except IREE_ERRORS as error:
            raise ResizeError(f"there is no {driver} device here: {cause(error)}") from None
        self._held = in_order(hal.allocator, hal, self.kept)
        self._placement = int(rt.MemoryType.DEVICE_LOCAL), int(rt.BufferUsage.DEFAULT)
        self._element_types: dict[np.dtype[Any], int] = {}

    @property
    def allocator(self) -> Any:
        return self._held[0]

    @property
    def hal(self) -> Any:
        return self._held[1]

    def _element_type(self, dtype: np.dtype[Any]) -> int:
        if dtype not in self._element_types:
            name = _ELEMENTS.get(dtype.name, f"INT_{8 * dtype.itemsize}")
            self._element_types[dtype] = int(getattr(self.rt.HalElementType, name))
        return self._element_types[dtype]

    def lent(self, x: Any, dtype: np.dtype[Any]) -> tuple[Any, range]:
        """A view of the memory of an array or a PyTorch tensor, and the addresses that it covers.

        The view does not keep `x` alive. Where IREE cannot read it in place, it is of one copy.
        """
        if isinstance(x, np.ndarray):
            start, is_dense = address_of(x), x.flags.c_contiguous and x.flags.writeable
        else:
            start, is_dense = x.data_ptr(), x.is_contiguous() and not x.is_neg()
        if not (is_dense and self.is_host and (size := x.nbytes)) or start % _ALIGNMENT:
            return self.copied(as_array(x)), range(0)
        memory = (ctypes.c_char * size).from_address(start)
        buffer = self.allocator.import_host_allocation(memory, *self._placement)
        view = self.rt.HalBufferView(buffer, x.shape, self._element_type(dtype))
        return view, range(start, start + size)

    def copied(self, array: Array) -> Any:
        element, bits = self._element_type(array.dtype), _bits(array)
        if not (self.is_host and array.size):
            dense = np.asarray(bits, order="C")
            return self.allocator.allocate_buffer_copy(*self._placement, self.hal, dense, element)
        buffer = self.allocator.allocate_buffer(*self._placement, array.nbytes)
        np.copyto(buffer.map().asarray(array.shape, bits.dtype), bits)
        return self.rt.HalBufferView(buffer, array.shape, element)

    def mapped(self, view: Any, dtype: np.dtype[Any]) -> Array:
        """The view as an array. On a CPU the array shares the view's memory and keeps it alive."""
        shape = view.shape
        if 0 in shape:
            return np.empty(shape, dtype)
        memory = (view if self.is_host else self._in_host_memory(view)).map()
        array: Array
        if dtype.kind == "f":
            array = np.asarray(_Mapping(memory.asarray(shape, dtype), self))
        else:
            size = self.rt.HalElementType.dense_byte_count(view.element_type)
            raw = np.asarray(_Mapping(memory.asarray(shape, np.dtype(f"i{size}")), self))
            # IREE's integers have no sign, and TOSA gives labels in 32 bits.
            array = raw.astype(dtype) if size < dtype.itemsize else raw.view(dtype)
        return array if self.is_host else array.copy()

    def dtype_of(self, view: Any) -> np.dtype[Any]:
        """The view's type, as far as the view itself tells: it has every integer as signed."""
        import ml_dtypes

        names = {int(getattr(self.rt.HalElementType, name)): key for key, name in _ELEMENTS.items()}
        name = names.get(int(view.element_type))
        size = self.rt.HalElementType.dense_byte_count(view.element_type)
        return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name or f"i{size}")

    def _in_host_memory(self, view: Any) -> Any:
        """IREE's own `to_host` would hand Vulkan an array that lacks the alignment it needs."""
        rt, source = self.rt, view.get_buffer()
        target = self.allocator.allocate_buffer(
            memory_type=rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE,
            allowed_usage=rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED,
            allocation_size=source.byte_length(),
        )
        semaphore = self.hal.create_semaphore(0)
        copied = rt.HalFence.create_at(semaphore, 1)
        with self.turn:
            self.hal.queue_copy(source, target, rt.HalFence.create_at(semaphore, 0), copied)
            copied.wait()
        return rt.HalBufferView(target, view.shape, view.element_type)


def _bits(array: Array) -> Array:
    """Python's buffers have no format for bf16."""
    return array.view(f"u{array.itemsize}")
