"""A compiled module, loaded on a device, and its calls."""

import mmap
import os
import re
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np

from mlir_resize.outcome import ResizeError, ResizeWarning
from mlir_resize.runtime import process
from mlir_resize.runtime.arrays import address_of, as_array
from mlir_resize.runtime.buffers import SPARE_BYTES, Budget, through_the_cache
from mlir_resize.runtime.device import IREE_ERRORS, Device, cause
from mlir_resize.runtime.lifetimes import in_order
from mlir_resize.runtime.signature import FunctionType
from resize_core.tables import Array

Parameters: TypeAlias = Mapping[str, str | os.PathLike[str]]
"""An archive of weights for each scope."""
P = ParamSpec("P")
T = TypeVar("T")
# A signal's handler may raise the same types as IREE does, but without the name of a status.
_STATUS = re.compile(r"\b[A-Z_]{7,};")


def _guarded(method: Callable[P, T]) -> Callable[P, T]:
    """A traceback would keep the buffers of a failed call, and free them after their device."""

    @wraps(method)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return method(*arguments, **keywords)
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)
            if isinstance(error, IREE_ERRORS) and _STATUS.search(str(error)):
                raise ResizeError(f"the model failed at run time: {cause(error)}") from None
            raise

    return guarded


class Session(process.Resource):
    """IREE's objects do not leave this class but in a holder, so the order of `lifetimes` holds."""

    def __init__(
        self, vmfb: bytes, driver: str, parameters: Parameters, threads: int | None
    ) -> None:
        with process.opening:
            super().__init__()
            self.device = Device(driver, threads)
        self._budget, self._functions = Budget(), dict[str, Any]()
        self._kept_inputs, self._kept_bytes = dict[int, Any](), 0
        try:
            self._context = in_order(self._loaded(vmfb, parameters), self.device)
        except IREE_ERRORS as error:
            traceback.clear_frames(error.__traceback__)
            raise _load_error(error) from None

    def _loaded(self, vmfb: bytes, parameters: Parameters) -> Any:
        device, rt = self.device, self.device.rt
        instance, parts = rt.VmInstance(), through_the_cache(vmfb) if device.is_threaded else [vmfb]
        modules = [rt.VmModule.copy_buffer(instance, each) for each in parts]
        device.kept += [self._kept_inputs, *modules]
        providers = [self._provider(scope, path) for scope, path in parameters.items()]
        archives = rt.create_io_parameters_module(instance, *providers)
        return rt.VmContext(
            instance, [archives, rt.create_hal_module(instance, device.hal), *modules]
        )

    def _provider(self, scope: str, path: str | os.PathLike[str]) -> Any:
        index = self.device.rt.ParameterIndex()
        try:
            index.load(os.fspath(path))
        except (*IREE_ERRORS, OSError) as error:
            raise ResizeError(f"cannot read {path} as parameters: {cause(error)}") from None
        return index.create_provider(scope=scope)

    @_guarded
    def call(self, name: str, type_: FunctionType | None, inputs: Sequence[Any]) -> Any:
        """Takes arrays, PyTorch's tensors and whole numbers, and gives arrays."""
        # A large kernel flushes the caches, after which each line here takes many times as long.
        arguments, taken, device = [], [], self.device
        for number, x in enumerate(inputs):
            if isinstance(x, int):
                arguments.append(x)
            elif type_ is not None and type_.keeps_inputs and self._kept_bytes <= SPARE_BYTES:
                view, addresses = device.lent(x, type_.inputs[number].dtype)
                arguments.append(view)
                taken.append(addresses)
            else:
                arguments.append(device.copied(as_array(x)))
        return self._results(self._invoke(name, arguments, inputs if taken else ()), type_, taken)

    @_guarded
    def bind(self, inputs: Sequence[Any]) -> Array:
        """Copies the inputs to the device, and gives a holder of them for `run` and `results`."""
        return in_order([x if isinstance(x, int) else self.device.copied(x) for x in inputs], self)

    @_guarded
    def run(self, name: str, bound: Array) -> None:
        self._invoke(name, bound[0])

    @_guarded
    def results(self, name: str, type_: FunctionType | None, bound: Array) -> Any:
        device, arguments, taken = self.device, list(bound[0]), []
        for number, view in enumerate(arguments):
            if isinstance(view, int):
                continue
            if type_ is None or not type_.keeps_inputs:
                arguments[number] = device.copied(device.mapped(view, device.dtype_of(view)))
            elif device.is_host:
                taken.append(_addresses(device.mapped(view, device.dtype_of(view))))
        return self._results(self._invoke(name, arguments), type_, taken)

    def _invoke(self, name: str, arguments: Sequence[Any], lent: Sequence[Any] = ()) -> list[Any]:
        """Takes views of buffers and whole numbers, and gives views."""
        device, rt = self.device, self.device.rt
        if not self.is_usable:
            raise ResizeError("these inputs were bound before the fork; bind them again")
        if name not in self._functions:
            self._functions[name] = device.kept[-1].lookup_function(name)
        given, results = rt.VmVariantList(len(arguments)), rt.VmVariantList(1)
        for each in arguments:
            given.push_int(each) if isinstance(each, int) else given.push_ref(each)
        # A context has one stack of registers, so it runs one call at a time.
        with self.turn:
            try:
                self._context[0].invoke(self._functions[name], given, results)
            except IREE_ERRORS:
                self._keep_after_a_failure(lent)
                raise
            if device.is_host:
                self._budget.after_a_call(device.allocator)
        return [results.get_as_object(n, rt.HalBufferView) for n in range(len(results))]

    def _keep_after_a_failure(self, inputs: Sequence[Any]) -> None:
        """Nothing tells when the workers have done with what a failed call has queued.

        So its inputs stay. Once too many have, later calls copy theirs, which IREE then owns.
        """
        for x in inputs if self.device.is_threaded else ():
            if not isinstance(x, int) and id(x) not in self._kept_inputs:
                self._kept_inputs[id(x)] = x
                self._kept_bytes += max(x.nbytes, mmap.PAGESIZE)

    def _results(self, views: Sequence[Any], type_: FunctionType | None, taken: list[range]) -> Any:
        """`taken` is the inputs' memory. A function may give an input back, or a result twice."""
        device, arrays = self.device, []
        for number, view in enumerate(views):
            dtype = type_.outputs[number].dtype if type_ else device.dtype_of(view)
            own = _addresses(array := device.mapped(view, dtype))
            for other in taken:
                if own.start < other.stop and other.start < own.stop:
                    array = array.copy()
                    break
            taken.append(own)
            arrays.append(array)
        if type_ is None:
            _warn_of_lost_signs([each.dtype for each in arrays])
        return arrays[0] if len(arrays) == 1 else tuple(arrays)


def _addresses(array: Array) -> range:
    return range(start := address_of(array), start + array.nbytes)


def _warn_of_lost_signs(dtypes: Sequence[np.dtype[Any]]) -> None:
    if any(each.kind == "i" and each.itemsize < 8 for each in dtypes):
        message = (
            "the module was saved without its types, so its integers are taken for signed; "
            "view them as unsigned if they are, or compile it again"
        )
        warnings.warn(message, ResizeWarning, stacklevel=6)


def _load_error(error: Exception) -> ResizeError:
    if scope := re.search(r"no provider registered that handles scopes like '(.*?)'", str(error)):
        return ResizeError(
            "the model keeps its weights in an archive; give "
            f"--parameters {scope[1]}=FILE.irpa, or parameters={{{scope[1]!r}: path}}"
        )
    return ResizeError(f"cannot load the compiled model here: {cause(error)}")
