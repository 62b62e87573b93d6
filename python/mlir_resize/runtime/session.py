"""A compiled module, loaded on a device."""

import os
import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from mlir_resize.outcome import ResizeError
from mlir_resize.runtime.buffers import needs_the_cache, through_the_cache
from mlir_resize.runtime.device import IREE_ERRORS, cause, device_for, keep_for_ever
from mlir_resize.runtime.signature import FunctionType

Parameters: TypeAlias = Mapping[str, str | os.PathLike[str]]
"""An archive of weights for each scope."""


class Session:
    def __init__(
        self,
        vmfb: bytes,
        types: Iterable[FunctionType | None],
        driver: str,
        parameters: Parameters,
        threads: int | None,
    ) -> None:
        self.device = device_for(driver, threads)
        # A context has one stack of registers, so it runs one call at a time.
        self._lock, self._functions = threading.Lock(), dict[str, Any]()
        rt = self.device.rt
        instance = rt.VmInstance()
        try:
            own: list[Any] = []
            if self.device.is_threaded and needs_the_cache(vmfb, types):
                vmfb, own = through_the_cache(vmfb, rt, self.device.hal)
            self._module = rt.VmModule.copy_buffer(instance, vmfb)
            providers = [self._provider(scope, path) for scope, path in parameters.items()]
            modules = [rt.create_io_parameters_module(instance, *providers)]
            modules += [rt.create_hal_module(instance, self.device.hal), *own, self._module]
            self._context = rt.VmContext(instance, modules)
        except IREE_ERRORS as error:
            raise _load_error(error) from None

    def __del__(self) -> None:
        # The context holds buffers, so it has to go before the device does.
        context = vars(self).pop("_context", None)
        if context is not None and not self.device.is_usable:
            keep_for_ever(context)

    def _provider(self, scope: str, path: str | os.PathLike[str]) -> Any:
        index = self.device.rt.ParameterIndex()
        try:
            index.load(os.fspath(path))
        except (*IREE_ERRORS, OSError) as error:
            raise ResizeError(f"cannot read {path} as parameters: {cause(error)}") from None
        return index.create_provider(scope=scope)

    def invoke(self, name: str, arguments: Sequence[Any]) -> list[Any]:
        """Takes views of buffers and whole numbers, and gives views."""
        rt = self.device.rt
        if not self.device.is_usable:
            raise ResizeError("these inputs were bound before the fork; bind them again")
        if name not in self._functions:
            self._functions[name] = self._module.lookup_function(name)
        given, results = rt.VmVariantList(len(arguments)), rt.VmVariantList(1)
        for each in arguments:
            given.push_int(each) if isinstance(each, int) else given.push_ref(each)
        try:
            with self._lock:
                self._context.invoke(self._functions[name], given, results)
                if self.device.budget:
                    self.device.budget.after_a_call()
            return [results.get_as_object(n, rt.HalBufferView) for n in range(len(results))]
        except IREE_ERRORS as error:
            raise ResizeError(f"the model failed at run time: {cause(error)}") from None


def _load_error(error: Exception) -> ResizeError:
    if scope := re.search(r"no provider registered that handles scopes like '(.*?)'", str(error)):
        return ResizeError(
            "the model keeps its weights in an archive; give "
            f"--parameters {scope[1]}=FILE.irpa, or parameters={{{scope[1]!r}: path}}"
        )
    return ResizeError(f"cannot load the compiled model here: {cause(error)}")
