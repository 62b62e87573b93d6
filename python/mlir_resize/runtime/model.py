"""Calls a compiled module on NumPy arrays."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from mlir_resize.outcome import Outcome, ResizeError
from mlir_resize.runtime.compiler import Platform
from mlir_resize.runtime.interface import ArrayType, FunctionType, fits, show
from resize_core.tables import Array

# Without a cache, page faults on the fresh output cost more than the resize. Without a cap, it
# would keep buffers for every image size that it has seen.
_ALLOCATOR = f"caching:*=*;{128 * 2**20};*"

Parameters: TypeAlias = Mapping[str, str | os.PathLike[str]]
"""An archive of weights for each scope."""


class CompiledModel:
    """Calling it runs the first function. It gives an array, or a tuple of several."""

    def __init__(
        self,
        vmfb: bytes,
        functions: dict[str, FunctionType],
        outcomes: Sequence[Outcome] = (),
        driver: str = "local-task",
        *,
        platform: Platform | None = None,
        parameters: Parameters | None = None,
    ) -> None:
        self.vmfb = vmfb
        """The compiled module, as `iree-run-module` takes it."""
        self.outcomes = tuple(outcomes)
        self._functions, self._parameters = functions, parameters or {}
        self._driver, self._platform = driver, platform

    def __call__(self, *inputs: Array) -> Any:
        return self.bind(*inputs).results()

    def bind(self, *inputs: Array, function: str | None = None) -> "Call":
        """Copies the inputs to the device, for a call that can be timed and repeated."""
        name = next(iter(self._functions)) if function is None else function
        if name not in self._functions:
            raise ResizeError(f"there is no function {name!r}, only {', '.join(self._functions)}")
        type_ = self._functions[name]
        if len(inputs) != len(type_.inputs):
            raise ResizeError(f"the model takes {len(type_.inputs)} inputs, but got {len(inputs)}")
        arrays = [np.asarray(each) for each in inputs]
        for number, (array, expected) in enumerate(zip(arrays, type_.inputs, strict=True)):
            check_input(str(number), array, expected)
        return Call(self._session, name, type_, arrays)

    @cached_property
    def _session(self) -> "_Session":
        if self._platform is not None:
            self._platform.check_runs_here()
        return _Session(self.vmfb, self._driver, self._parameters)


def check_input(name: str, array: Array, expected: ArrayType) -> None:
    if array.dtype != expected.dtype or not fits(array.shape, expected.shape):
        raise ResizeError(
            f"input {name} must be {expected}, but is {show(array.shape)} {array.dtype}"
        )


class _Session:
    def __init__(self, vmfb: bytes, driver: str, parameters: Parameters) -> None:
        import iree.runtime as rt

        self.rt, self._is_host = rt, driver.startswith("local")
        # GPU drivers pool their memory themselves, and Vulkan's cannot allocate behind a cache.
        allocators = [_ALLOCATOR] if self._is_host else []
        try:
            self.device = rt.get_driver(driver).create_default_device(allocators=allocators)
        except (RuntimeError, ValueError) as error:
            raise ResizeError(f"there is no {driver} device here: {_cause(error)}") from None
        instance = rt.VmInstance()
        try:
            self.module = rt.VmModule.copy_buffer(instance, vmfb)
            providers = [self._provider(scope, path) for scope, path in parameters.items()]
            modules = [rt.create_io_parameters_module(instance, *providers)]
            modules += [rt.create_hal_module(instance, self.device), self.module]
            self.context = rt.VmContext(instance, modules)
        except (RuntimeError, ValueError, IndexError) as error:
            if scope := re.search(
                r"no provider registered that handles scopes like '(.*?)'", str(error)
            ):
                raise ResizeError(
                    f"the model keeps its weights in an archive; give --parameters "
                    f"{scope[1]}=FILE.irpa, or parameters={{{scope[1]!r}: path}}"
                ) from None
            raise ResizeError(f"cannot load the compiled model here: {_cause(error)}") from None

    def _provider(self, scope: str, path: str | os.PathLike[str]) -> Any:
        index = self.rt.ParameterIndex()
        try:
            index.load(os.fspath(path))
        except (RuntimeError, ValueError, OSError) as error:
            raise ResizeError(f"cannot read {path} as parameters: {_cause(error)}") from None
        return index.create_provider(scope=scope)

    def upload(self, array: Array, type_: ArrayType) -> Any:
        rt, element = self.rt, type_.element
        prefix = {"float": "BFLOAT" if element.name == "bf16" else "FLOAT", "bool": "BOOL"}
        name = f"{prefix.get(element.kind, 'INT')}_{max(element.bits, 8)}"
        return self.device.allocator.allocate_buffer_copy(
            memory_type=rt.MemoryType.DEVICE_LOCAL,
            allowed_usage=rt.BufferUsage.DEFAULT,
            device=self.device,
            buffer=np.asarray(array, order="C").view(f"u{array.itemsize}"),
            element_type=getattr(rt.HalElementType, name),
        )

    def download(self, view: Any, type_: ArrayType) -> Array:
        if 0 in view.shape:
            return np.empty(view.shape, type_.dtype)
        view = view if self._is_host else self._in_host_memory(view)
        raw = self.rt.DeviceArray(self.device, view).to_host()
        # IREE's integers have no sign, and TOSA gives labels in 32 bits.
        is_narrowed = raw.itemsize < type_.dtype.itemsize
        return np.array(raw, type_.dtype) if is_narrowed else np.array(raw).view(type_.dtype)

    def _in_host_memory(self, view: Any) -> Any:
        """`to_host` alone would hand Vulkan a NumPy array, which lacks the alignment it needs."""
        rt, source = self.rt, view.get_buffer()
        target = self.device.allocator.allocate_buffer(
            memory_type=rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE,
            allowed_usage=rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED,
            allocation_size=source.byte_length(),
        )
        semaphore = self.device.create_semaphore(0)
        copied = rt.HalFence.create_at(semaphore, 1)
        self.device.queue_copy(source, target, rt.HalFence.create_at(semaphore, 0), copied)
        copied.wait()
        return rt.HalBufferView(target, view.shape, view.element_type)


class Call:
    """A function and its inputs on the device."""

    def __init__(
        self, session: _Session, name: str, type_: FunctionType, inputs: Sequence[Array]
    ) -> None:
        self._session, self._outputs = session, type_.outputs
        self._function = session.module.lookup_function(name)
        self._arguments: Any = session.rt.VmVariantList(len(inputs))
        for array, expected in zip(inputs, type_.inputs, strict=True):
            self._arguments.push_ref(session.upload(array, expected))

    def __del__(self) -> None:
        # A buffer that outlives its caching allocator crashes the process.
        self._arguments = None

    def run(self) -> None:
        """Runs to completion, and drops the results on the device."""
        self._invoke()

    def results(self) -> Any:
        """Runs, and copies the results back."""
        views, session = self._invoke(), self._session
        arrays = tuple(
            session.download(views.get_as_object(number, session.rt.HalBufferView), type_)
            for number, type_ in enumerate(self._outputs)
        )
        return arrays[0] if len(arrays) == 1 else arrays

    def _invoke(self) -> Any:
        views = self._session.rt.VmVariantList(len(self._outputs))
        try:
            self._session.context.invoke(self._function, self._arguments, views)
        except (RuntimeError, ValueError, IndexError) as error:
            raise ResizeError(f"the model failed at run time: {_cause(error)}") from None
        return views


def _cause(error: Exception) -> str:
    """IREE's messages are `where: STATUS; what; ...`."""
    where, *rest = str(error).splitlines()[0].split("; ")
    return "; ".join(filter(None, rest)) or where
