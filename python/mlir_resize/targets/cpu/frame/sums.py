"""Adds up many vectors without the error of one long chain.

One f32 that takes the two million pixels of a 1080p page is 6% off, since each late term is rounded
to the step of a large total. Sums of sums of short sums stay within 1e-5, and cost no more.
"""

from collections.abc import Callable

from mlir_resize.builder.control import Variable, loop
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import filled
from resize_core.quantities import Quantity, is_int, minimum

_CHAIN = 128
"""The most terms of a sum at either of the two inner levels."""


def total(count: Quantity, term: Callable[[Quantity], Value], lanes: int) -> Value:
    """The sum of `term(0)` up to `term(count − 1)`."""

    def part(start: Quantity, stop: Quantity, step: int) -> Value:
        own = Variable(filled(0, lanes))
        with loop(start, stop, step, carrying=[own]) as first:
            end = minimum(first + step, stop)
            own.value = own.value + (term(first) if step == 1 else part(first, end, step // _CHAIN))
        return own.value

    steps = [step for step in (_CHAIN**2, _CHAIN) if not is_int(count) or count > step]
    return part(0, count, max(steps, default=1))
