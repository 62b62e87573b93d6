"""What one rewrite computes: resizes, and the neighbours that are lowered together with them.

source: view, cast, elementwise
   └─ resize ─┐
   └─ resize ─┴─ elementwise, with other tensors ─ pad | argmax | slice of a concat
"""

import math
from dataclasses import dataclass

from mlir_resize.language.expressions import (
    Apply,
    Expression,
    Number,
    Padded,
    Placeholder,
    Produced,
    Reduced,
    Resized,
    Shape,
    View,
    WholeSampler,
    cropped,
    leaves,
    nodes,
    rebuilt,
    reordered,
    replaced,
)
from resize_core.failure import MatchFailure
from resize_core.quantisation import Requantisation
from resize_core.spec import Resize, RunTimeCheck


@dataclass(frozen=True)
class Padding:
    pads: tuple[tuple[int, int], ...]
    border: Expression
    """What is stored around the body. It has the axes of the padded whole."""


@dataclass(frozen=True)
class Reduction:
    best: Reduced
    after: Expression
    """What is stored, in terms of one `Placeholder`. Its first axis stands for the reduced one."""


@dataclass(frozen=True)
class Concatenation:
    axis: int
    parts: tuple[int | None, ...]
    """The number of a source, or `None` for the body."""


@dataclass(frozen=True)
class Region:
    body: Expression
    shape: Shape
    """The shape of `body`."""
    ending: Padding | Reduction | Concatenation | None = None
    checks: tuple[RunTimeCheck, ...] = ()
    change: Requantisation | None = None
    """The change of encoding, where the region is a resize between two quantisers."""

    @staticmethod
    def of_resize(resize: Resize, change: Requantisation | None = None) -> "Region":
        body = Resized(resize, View.whole(resize.element, 0, resize.in_shape))
        return Region(body, resize.out_shape, checks=resize.checks, change=change)

    @staticmethod
    def of(expression: Expression, shape: Shape, checks: tuple[RunTimeCheck, ...]) -> "Region":
        """Splits an expression at its pad or its argmax, if it has one."""
        expression = _simplified(expression)
        splits = [node for node in nodes(expression) if isinstance(node, Padded | Reduced)]
        if not splits:
            return Region(expression, shape, checks=checks)
        split, given = splits[0], Placeholder(splits[0].element)
        outer, inner = replaced(expression, split, given), _simplified(split.inner)
        others = [*nodes(outer), *(each for each in nodes(inner) if not isinstance(each, Produced))]
        if any(isinstance(each, Padded | Reduced | Produced) for each in others):
            raise MatchFailure("a kernel ends in one pad or one argmax, with no resize beside it")
        if isinstance(split, Reduced):
            after = reordered(outer, (None, *range(len(shape))))
            return Region(inner, (split.length, *shape), Reduction(split, after), checks)
        border = replaced(outer, given, Number(split.element, split.fill))
        for axis, (pads, length) in enumerate(zip(split.pads, split.shape, strict=True)):
            outer = cropped(outer, axis, pads[0], length) if any(pads) else outer
        body = replaced(outer, given, inner)
        return Region(body, split.shape, Padding(split.pads, border), checks)

    @property
    def terms(self) -> list[Produced]:
        return [node for node in nodes(self.body) if isinstance(node, Produced)]

    @property
    def resizes(self) -> list[Resized]:
        return list(leaves(self.body, Resized))

    @property
    def first_source(self) -> int:
        return next(leaves(self.terms[0].sources[0], View)).source

    @property
    def is_one_resize(self) -> bool:
        """Whether it is a resize of its first source and no more, once views have cancelled."""
        source = self.body.source if isinstance(self.body, Resized) else None
        return not self.ending and isinstance(source, View) and source.is_whole

    @property
    def whole_sampler(self) -> WholeSampler:
        assert isinstance(self.body, WholeSampler)
        return self.body

    @property
    def resize(self) -> Resize:
        """The region's one resize, for a target that fuses only views that cost nothing."""
        if not self.is_one_resize:
            raise MatchFailure("this target leaves all but free views to the compiler after it")
        return self.resizes[0].resize


def _simplified(expression: Expression) -> Expression:
    """sigmoid(x) > c where x > log(c / (1 − c)), which needs no exponential."""

    def change(node: Expression) -> Expression:
        match node:
            case Apply(
                _, "gt" | "ge" | "lt" | "le", (Apply(real, "sigmoid", (x,)), Number(_, bound))
            ) if real.name == "f32" and 0 < bound < 1:
                logit = Number(real, math.log(bound / (1 - bound)))
                return Apply(node.element, node.name, (x, logit))
        return node

    return rebuilt(expression, change)
