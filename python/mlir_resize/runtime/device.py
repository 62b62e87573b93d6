"""One of IREE's devices, and how arrays get onto it and back. On a CPU neither way copies."""

import ctypes
import os
import sys
import threading
import weakref
from typing import Any

import numpy as np

from mlir_resize.outcome import ResizeError
from mlir_resize.runtime import buffers
from mlir_resize.runtime.arrays import address_of, as_array
from resize_core.tables import Array

# IREE's kernels take every buffer to be aligned so, and use instructions that trap if it is not.
_ALIGNMENT = 64
MOST_THREADS = 64
_FLOATS = {"float16": "FLOAT_16", "float32": "FLOAT_32", "float64": "FLOAT_64"}
_ELEMENTS = _FLOATS | {"bfloat16": "BFLOAT_16", "bool": "BOOL_8"}

IREE_ERRORS = (RuntimeError, ValueError, IndexError)
"""What its bindings raise, by the code of the status."""


def cause(error: Exception) -> str:
    """IREE's messages are `where: STATUS; what; ...`."""
    where, *rest = str(error).splitlines()[0].split("; ")
    return "; ".join(filter(None, rest)) or where


class _Mapping:
    """The base of a result. A buffer that outlives its caching allocator crashes the process."""

    __slots__ = ("__array_interface__", "_array", "_device")

    def __init__(self, array: Array, device: "Device") -> None:
        self.__array_interface__ = array.__array_interface__
        self._array, self._device = array, device

    def __del__(self) -> None:
        del self._array


class Device:
    def __init__(self, driver: str, threads: int | None) -> None:
        import iree.runtime as rt

        self.rt, self.is_host = rt, driver.startswith("local")
        self.is_usable = True
        """A device is not usable in a child that was forked after it was opened."""
        # GPU drivers pool their memory themselves, and Vulkan's cannot allocate behind a cache.
        allocators = [buffers.ALLOCATOR] if self.is_host else []
        try:
            self.hal = _driver(driver, threads).create_default_device(allocators=allocators)
        except IREE_ERRORS as error:
            raise ResizeError(f"there is no {driver} device here: {cause(error)}") from None
        self._allocator = self.hal.allocator
        self.budget = buffers.Budget(self._allocator) if self.is_host else None
        self.is_threaded = driver == "local-task"
        self._placement = int(rt.MemoryType.DEVICE_LOCAL), int(rt.BufferUsage.DEFAULT)
        self._element_types: dict[np.dtype[Any], int] = {}

    def _element_type(self, dtype: np.dtype[Any]) -> int:
        if dtype not in self._element_types:
            name = _ELEMENTS.get(dtype.name, f"INT_{8 * dtype.itemsize}")
            self._element_types[dtype] = int(getattr(self.rt.HalElementType, name))
        return self._element_types[dtype]

    def shared(self, x: Any) -> tuple[Any, range]:
        """A view of the memory of an array or a PyTorch tensor, and the addresses that it covers.

        Where IREE cannot read that memory in place, the view is of one copy.
        """
        if isinstance(x, np.ndarray):
            start, is_dense = address_of(x), x.flags.c_contiguous and x.flags.writeable
        else:
            start, is_dense = x.data_ptr(), x.is_contiguous() and not x.is_neg()
        if not (is_dense and self.is_host and (size := x.nbytes)) or start % _ALIGNMENT:
            return self.unshared(x)
        if isinstance(x, np.ndarray):
            # NumPy's DLPack lacks bf16.
            buffer = self._allocator.import_host_allocation(_bits(x), *self._placement)
            view = self.rt.HalBufferView(buffer, x.shape, self._element_type(x.dtype))
        else:
            view = self.hal.from_dlpack_capsule(sys.modules["torch"].to_dlpack(x))
        return view, range(start, start + size)

    def unshared(self, x: Any) -> tuple[Any, range]:
        return self.copied(as_array(x)), range(0)

    def copied(self, array: Array) -> Any:
        element, bits = self._element_type(array.dtype), _bits(array)
        if not (self.is_host and array.size):
            dense = np.asarray(bits, order="C")
            return self._allocator.allocate_buffer_copy(*self._placement, self.hal, dense, element)
        buffer = self._allocator.allocate_buffer(*self._placement, array.nbytes)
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
        target = self._allocator.allocate_buffer(
            memory_type=rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE,
            allowed_usage=rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED,
            allocation_size=source.byte_length(),
        )
        semaphore = self.hal.create_semaphore(0)
        copied = rt.HalFence.create_at(semaphore, 1)
        self.hal.queue_copy(source, target, rt.HalFence.create_at(semaphore, 0), copied)
        copied.wait()
        return rt.HalBufferView(target, view.shape, view.element_type)


def _bits(array: Array) -> Array:
    """Python's buffers have no format for bf16."""
    return array.view(f"u{array.itemsize}")


_drivers: dict[tuple[str, int | None], Any] = {}
_devices: weakref.WeakSet[Device] = weakref.WeakSet()
_opening = threading.Lock()
_is_forked = False
"""Whether this process was forked from one that had a device, whose threads it lacks."""


def check_threads(threads: int | None) -> None:
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MOST_THREADS):
        raise ValueError(
            f"threads must be a whole number from 1 to {MOST_THREADS}, not {threads!r}"
        )


def device_for(driver: str, threads: int | None = None) -> Device:
    """Each model gets a device, and so a cache of buffers, of its own."""
    if _is_forked and not driver.startswith("local"):
        raise ResizeError(f"a forked process cannot use the {driver} device; spawn it instead")
    # A lone worker would only make the calling thread wait for it.
    is_alone = _is_forked or (driver == "local-task" and threads == 1)
    driver = "local-sync" if is_alone else driver
    with _opening:
        _devices.add(device := Device(driver, threads if driver == "local-task" else None))
    return device


def _driver(name: str, threads: int | None) -> Any:
    """The devices of one driver share its threads, whose number IREE takes only from a flag."""
    import iree.runtime as rt
    from iree.runtime._binding import clear_hal_driver_cache

    if threads is None and (name, None) not in _drivers:
        _drivers[name, None] = rt.get_driver(name)
    if (name, threads) not in _drivers:
        clear_hal_driver_cache()
        rt.flags.parse_flags(f"--task_topology_group_count={threads}")
        try:
            _drivers[name, threads] = rt.get_driver(name)
        finally:
            rt.flags.parse_flags("--task_topology_group_count=0")
            clear_hal_driver_cache()
    return _drivers[name, threads]


def keep_for_ever(*objects: object) -> None:
    """Python then never frees them, not even as it exits."""
    for each in objects:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))


def _after_fork() -> None:
    global _is_forked, _opening
    _opening = threading.Lock()
    if _drivers:
        from iree.runtime._binding import clear_hal_driver_cache

        # Freeing a driver would wait for threads that only the parent has.
        keep_for_ever(*_drivers.values(), *_devices)
        for each in _devices:
            each.is_usable = False
        clear_hal_driver_cache()
        _drivers.clear()
        _devices.clear()
        _is_forked = True


os.register_at_fork(after_in_child=_after_fork)
