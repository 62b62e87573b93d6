"""What a target answers with, and how it picks among its forms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from mlir_resize.builder.tensors import Tensor
from resize_core.failure import MatchFailure
from resize_core.steps import StaticStep, Step
from resize_core.tables import Array

T = TypeVar("T")
Steps = tuple[Step, ...]
StaticSteps = tuple[StaticStep, ...]


class Resolver(Protocol):
    def __call__(self, tree: T) -> T:
        """A copy of `tree` with SSA values for what is known only at run time."""

    def source(self, number: int) -> Tensor:
        """One of the tensors that the region reads."""

    def constant(self, number: int) -> Array | None:
        """The flattened elements of that tensor, if they are known now."""


@dataclass(frozen=True)
class Plan:
    form: str
    emit: Callable[[Tensor, Resolver], Tensor]
    declined: tuple[str, ...] = ()
    caveat: str | None = None


def first_that_applies(forms: Mapping[str, Callable[[], T]]) -> tuple[T, tuple[str, ...]]:
    """Tries forms in order. Returns the first result and the reasons of those before it."""
    declined: list[str] = []
    *optional, last = forms
    for name in optional:
        try:
            return forms[name](), tuple(declined)
        except MatchFailure as failure:
            declined.append(f"{name}: {failure}")
    return forms[last](), tuple(declined)


def forced(strategy: str, planner: Callable[[], T]) -> T:
    try:
        return planner()
    except MatchFailure as failure:
        raise MatchFailure(
            f"strategy={strategy} does not apply: {failure}; use strategy=auto or gather"
        ) from None
