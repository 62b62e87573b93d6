"""Calls a compiled module on arrays and tensors. Nothing here needs a compiler."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from mlir_resize.files import write_atomically
from mlir_resize.outcome import Outcome, ResizeError
from mlir_resize.runtime.arrays import as_array, kind_of
from mlir_resize.runtime.hardware import Hardware
from mlir_resize.runtime.host import check_runs_here
from mlir_resize.runtime.session import Parameters, Session
from mlir_resize.runtime.signature import FunctionType, fits, show
from mlir_resize.runtime.threads import check_threads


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
        session, name, type_ = self._session, *self._first
        if type_ is None or (kinds := list(map(kind_of, inputs))) != self._accepted:
            inputs = self._checked(inputs, type_)
            if (
                type_ is not None
                and all(kinds)
                and list(map(type, inputs)).count(int) == kinds.count(int)
            ):
                self._accepted = kinds
        return session.call(name, type_, inputs)

    def bind(self, *inputs: Any, function: str | None = None) -> "BoundCall":
        """Copies the inputs to the device, for a call that can be timed and repeated."""
        name = self._first[0] if function is None else function
        if name not in self._functions:
            raise ResizeError(f"there is no function {name!r}, only {', '.join(self._functions)}")
        type_ = self._functions[name]
        return BoundCall(self._checked(inputs, type_), self._session, name, type_)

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
        if self._loaded is None or not self._loaded.is_usable:
            if self._hardware is not None:
                check_runs_here(self._hardware)
            self._loaded = Session(self.vmfb, self._driver, self._parameters, self._threads)
        return self._loaded


class BoundCall:
    """A function and its inputs on the device."""

    def __init__(
        self, inputs: Sequence[Any], session: Session, name: str, type_: FunctionType | None
    ) -> None:
        self._session, self._name, self._type = session, name, type_
        self._bound = session.bind(inputs)

    def run(self) -> None:
        """Runs to completion, and drops the results on the device."""
        self._session.run(self._name, self._bound)

    def results(self) -> Any:
        """Runs, and gives arrays that belong to the caller alone."""
        return self._session.results(self._name, self._type, self._bound)
