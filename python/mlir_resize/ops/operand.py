"""One operand of a neighbour, under the name that the op's schema gives it."""

from dataclasses import dataclass
from typing import Any

from torch_mlir import ir

from mlir_resize.frontends.operands import Operands
from mlir_resize.torch_ir.types import TensorType, most_refined, producer
from resize_core.elements import ELEMENTS, Element
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, is_known


@dataclass(frozen=True)
class Operand:
    name: str
    optional: ir.Value | None
    """`None` where the op leaves it out."""

    def __bool__(self) -> bool:
        return self.optional is not None

    @property
    def value(self) -> ir.Value:
        if self.optional is None:
            raise MatchFailure(f"it lacks `{self.name}`")
        return self.optional

    @property
    def shape(self) -> tuple[int | None, ...]:
        type_ = TensorType.of(most_refined(self.value))
        if type_ is None or type_.shape is None:
            raise MatchFailure(f"`{self.name}` is no tensor of known rank")
        return type_.shape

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
        if self.optional is None:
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
        if (items := producer(self.value)) is None or items.name != "torch.prim.ListConstruct":
            raise MatchFailure(f"`{self.name}` is not made by listing its items")
        return [Operand(self.name, each) for each in items.operands]

    def require(self, expected: object) -> None:
        """Declines the op unless this option has the one value with which it is understood."""
        if (found := self.constant(expected)) != expected:
            raise MatchFailure(f"its `{self.name}` is {found}, and not {expected}")


def element_of(value: ir.Value) -> Element:
    type_ = TensorType.of(value)
    if type_ is None or type_.element not in ELEMENTS:
        raise MatchFailure(f"it takes or gives {value.type}")
    return ELEMENTS[type_.element]
