"""One operand of an op, under the name that the op's schema gives it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from torch_mlir import ir

from mlir_resize.graph.nodes import Edge
from mlir_resize.torch_ir.operands import Operands, is_none
from mlir_resize.torch_ir.types import LIST, producer
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, is_known

EdgeOf = Callable[[ir.Value], Edge]


@dataclass(frozen=True)
class Operand:
    name: str
    given: ir.Value | None
    """`None` where the op leaves it out."""
    edge_of: EdgeOf

    def __bool__(self) -> bool:
        return self.given is not None

    @property
    def value(self) -> ir.Value:
        if self.given is None:
            raise MatchFailure(f"it lacks `{self.name}`")
        return self.given

    @property
    def edge(self) -> Edge:
        return self.edge_of(self.value)

    @property
    def optional(self) -> Edge | None:
        return self.edge if self else None

    @property
    def shape(self) -> tuple[int | None, ...]:
        if not self.edge.has_rank:
            raise MatchFailure(f"`{self.name}` is no tensor of known rank")
        return self.edge.shape

    @property
    def static_shape(self) -> tuple[int, ...]:
        if len(lengths := tuple(filter(None, self.shape))) < len(self.shape):
            raise MatchFailure(f"`{self.name}` is empty, or has no static shape")
        return lengths

    @property
    def rank(self) -> int:
        return len(self.shape)

    def axis(self, number: int | None) -> int:
        """One of this tensor's axes, counted from the front."""
        if number is None or not -self.rank <= number < self.rank:
            raise MatchFailure(f"it needs an axis of `{self.name}`, but has {number}")
        return number % self.rank

    def numbers(self) -> list[Quantity]:
        """The items of a number, a list or a short tensor. Some may be known only at run time."""
        if not self:
            return []
        kind = str(self.value.type).removeprefix("!torch.")
        if kind == "list<int>":
            return Operands().numbers(self.value, "int", self.name)
        if kind in ("int", "float"):
            return [Operands().number(self.value, kind, self.name)]
        if kind in ("bool", "str"):
            return [Operands().constant(self.value, kind, self.name)]
        if (items := Operands().elements(self.value)) is None:
            raise MatchFailure(f"`{self.name}` is {self.value.type}")
        return items

    def constants(self) -> list[Any]:
        if not is_known(*(items := self.numbers())):
            raise MatchFailure(f"`{self.name}` is known only at run time")
        return items

    def constant(self, default: Any = None) -> Any:
        if len(items := self.constants()) > 1 or (not items and default is None):
            raise MatchFailure(f"`{self.name}` is not one number")
        return items[0] if items else default

    def tensors(self) -> list["Operand"]:
        """The items of a list of tensors."""
        if (items := producer(self.value)) is None or items.name != LIST:
            raise MatchFailure(f"`{self.name}` is not made by listing its items")
        return [replace(self, given=None if is_none(each) else each) for each in items.operands]

    def require(self, expected: object) -> None:
        """Declines the op unless this option has the one value with which it is understood."""
        if (found := self.constant(expected)) != expected:
            raise MatchFailure(f"its `{self.name}` is {found}, and not {expected}")
