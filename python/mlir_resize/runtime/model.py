"""Calls a compiled module on arrays and tensors. Nothing here needs a compiler."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlir_resize.files import write_atomically
from mlir_resize.outcome import Outcome, ResizeError, ResizeWarning
from mlir_resize.runtime.arrays import address_of, as_array, kind_of
from mlir_resize.runtime.device import check_threads
from mlir_resize.runtime.hardware import Hardware
from mlir_resize.runtime.host import check_runs_here
from mlir_resize.runtime.session import Parameters, Session
from mlir_resize.runtime.signature import FunctionType, fits, show
from resize_core.tables import Array


class CompiledModel:
    """Calling it runs the first function. It gives an array, or a tuple of several."""

    def __init__(
        self,
        vmfb: bytes,
        functions: Mapping[str, FunctionType | None],
        outcomes: Sequence[Outcome] = (),
        driver: str = "local-task",
        *,
        platform: Hardware | None = None,
        parameters: Parameters | None = None,
        threads: int | None = None,
    ) -> None:
        """A function has no type if its module was saved without."""
        check_threads(threads)
        self.vmfb = vmfb
        """The compiled module, as `iree-run-module` takes it."""
        self.outcomes = tuple(outcomes)
        self._functions, self._parameters = dict(functions), dict(parameters or {})
        self._driver, self._hardware, self._threads = driver, platform, threads
        self._first = next(iter(self._functions.items()), ("", None))
        self._loaded: Session | None = None
        self._accepted: list[object] | None = None
        """The kinds of the inputs that last passed the check."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": None, "_accepted": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_threads": None} | state)

    @property
    def signature(self) -> FunctionType | None:
        """The `inputs` and `outputs` of the first function, each with name, shape and dtype."""
        return self._first[1]

    def __call__(self, *inputs: Any) -> Any:
        # A large kernel flushes the caches, after which each line here takes many times as long.
        session, name, type_ = self._session, *self._first
        if type_ is None or (kinds := list(map(kind_of, inputs))) != self._accepted:
            inputs = self._checked(inputs, type_)
            if (
                type_ is not None
                and all(kinds)
                and list(map(type, inputs)).count(int) == kinds.count(int)
            ):
                self._accepted = kinds
        arguments, taken, device = [], [], session.device
        pass_on = device.shared if type_ is not None and type_.keeps_inputs else device.unshared
        for x in inputs:
            view, addresses = (x, range(0)) if isinstance(x, int) else pass_on(x)
            arguments.append(view)
            taken.append(addresses)
        return _results(session, session.invoke(name, arguments), type_, taken)

    def bind(self, *inputs: Any, function: str | None = None) -> "Call":
        """Copies the inputs to the device, for a call that can be timed and repeated."""
        name = self._first[0] if function is None else function
        if name not in self._functions:
            raise ResizeError(f"there is no function {name!r}, only {', '.join(self._functions)}")
        type_ = self._functions[name]
        return Call(self._checked(inputs, type_), self._session, name, type_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a plain IREE module, which `mlir_resize.load` reads."""
        write_atomically(path, self.vmfb)

    @staticmethod
    def _checked(inputs: Sequence[Any], type_: FunctionType | None) -> tuple[Any, ...]:
        """Each as an array over the same memory, or as the plain number that the function takes."""
        arrays = tuple(map(as_array, inputs))
        if type_ is None:
            return arrays
        if len(arrays) != len(type_.inputs):
            raise ResizeError(f"the model takes {len(type_.inputs)} inputs, but got {len(arrays)}")
        pairs = list(zip(arrays, type_.inputs, strict=True))
        for number, (x, expected) in enumerate(pairs):
            if x.dtype != expected.dtype or not fits(x.shape, expected.shape):
                raise ResizeError(
                    f"input {number} must be {expected}, but is {show(x.shape)} {x.dtype}"
                )
        return tuple(int(x) if expected.is_number else x for x, expected in pairs)

    @property
    def _session(self) -> Session:
        if self._loaded is None or not self._loaded.device.is_usable:
            if self._hardware is not None:
                check_runs_here(self._hardware)
            types = self._functions.values()
            self._loaded = Session(self.vmfb, types, self._driver, self._parameters, self._threads)
        return self._loaded


class Call:
    """A function and its inputs on the device."""

    def __init__(
        self, inputs: Sequence[Any], session: Session, name: str, type_: FunctionType | None
    ) -> None:
        self._session, self._name, self._type, device = session, name, type_, session.device
        self._arguments = [x if isinstance(x, int) else device.copied(x) for x in inputs]
        pairs = zip(self._arguments, inputs, strict=True)
        views = [(view, x) for view, x in pairs if device.is_host and not isinstance(x, int)]
        self._taken = [_addresses(device.mapped(view, x.dtype)) for view, x in views]

    def __del__(self) -> None:
        # A buffer that outlives its caching allocator crashes the process.
        self._arguments = []

    def run(self) -> None:
        """Runs to completion, and drops the results on the device."""
        self._session.invoke(self._name, self._arguments)

    def results(self) -> Any:
        """Runs, and gives arrays that belong to the caller alone."""
        arguments, device = self._arguments, self._session.device
        if self._type is None or not self._type.keeps_inputs:
            arguments = [
                x if isinstance(x, int) else device.copied(device.mapped(x, device.dtype_of(x)))
                for x in arguments
            ]
        views = self._session.invoke(self._name, arguments)
        return _results(self._session, views, self._type, list(self._taken))


def _addresses(array: Array) -> range:
    return range(start := address_of(array), start + array.nbytes)


def _results(
    session: Session, views: Sequence[Any], type_: FunctionType | None, taken: list[range]
) -> Any:
    """`taken` is the inputs' memory. A function may give an input back, or a result twice."""
    device, arrays = session.device, []
    for number, view in enumerate(views):
        array = device.mapped(view, type_.outputs[number].dtype if type_ else device.dtype_of(view))
        own = _addresses(array)
        for other in taken:
            if own.start < other.stop and other.start < own.stop:
                array = array.copy()
                break
        taken.append(own)
        arrays.append(array)
    if type_ is None:
        _warn_of_lost_signs([each.dtype for each in arrays])
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def _warn_of_lost_signs(dtypes: Sequence[np.dtype[Any]]) -> None:
    if any(each.kind == "i" and each.itemsize < 8 for each in dtypes):
        message = (
            "the module was saved without its types, so its integers are taken for signed; "
            "view them as unsigned if they are, or compile it again"
        )
        warnings.warn(message, ResizeWarning, stacklevel=4)
