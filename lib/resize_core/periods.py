"""Finds where a table repeats, which makes it a convolution.

At a rational ratio, every `period` outputs advance `stride` inputs and the weights start over:
7→15 with aligned corners has period 7 and stride 3. Each of the `period` phases is then a strided
convolution with a short kernel of its own, over an input whose edges are replicated. Outputs that
break the pattern, such as renormalised borders, keep their own weights.

The phases are rows of the ideal table, and `fidelity` says for which outputs they may stand.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from resize_core.elements import Element
from resize_core.failure import MatchFailure
from resize_core.fidelity import Fidelity
from resize_core.quantities import known
from resize_core.steps import StaticStep, Step, static
from resize_core.tables import Array, Table, merge_taps

MAX_IRREGULAR_OUTPUTS = 48


@dataclass(frozen=True)
class Run:
    """`length` outputs, of which number `r · period + p` is row `p`, `r · stride` inputs on."""

    phases: Table
    """The taps of each phase. Those that reach past an end of the input read its edge."""
    stride: int
    length: int

    @property
    def period(self) -> int:
        return self.phases.out_length

    @property
    def repeats(self) -> int:
        return -(-self.length // self.period)

    def implied_table(self) -> Table:
        repeat, phase = np.divmod(np.arange(self.length), self.period)
        length = self.phases.in_length
        indices = (self.phases.indices[phase] + repeat[:, None] * self.stride).clip(0, length - 1)
        return Table.trimmed(length, *merge_taps(length, indices, self.phases.weights[phase]))


def find_period(step: StaticStep, element: Element, max_period: int) -> tuple[int, Run] | None:
    """The longest periodic run of a static step, and the output at which it starts."""
    ratios = [r for r in candidate_ratios(step, max_period) if r.denominator <= max_period]
    if not ratios:
        return None
    fidelity = Fidelity.of(step, element)
    found = [_longest_run(fidelity, ratio) for ratio in ratios]
    # Each phase and each output that is left over costs a kernel.
    best = min(found, key=lambda each: each[1].period - each[1].length)
    return best if best[1].length else None


def find_runs(step: Step, element: Element, max_period: int) -> list[Run]:
    """Covers the outputs with one periodic run, and a run of one for each irregular output."""
    step = static(step)
    table = step.table
    start, run = find_period(step, element, max_period) or (0, None)
    stop = start + run.length if run else 0
    if table.out_length - (stop - start) > MAX_IRREGULAR_OUTPUTS:
        raise MatchFailure(
            f"the weights of axis {step.dimension} ({table.in_length} to {table.out_length}) "
            f"do not repeat with a period of at most {max_period} outputs"
        )
    before, after = range(start), range(stop, table.out_length)
    return [*runs_of_one(table, before), *([run] if run else []), *runs_of_one(table, after)]


def runs_of_one(table: Table, outputs: range) -> list[Run]:
    return [Run(_rows(table, np.array([output])), 1, 1) for output in outputs]


def candidate_ratios(step: StaticStep, max_period: int) -> list[Fraction]:
    """Candidates for stride / period."""
    inputs, outputs = step.table.in_length, known(step.axis.whole_length)
    ratios = [Fraction(inputs, outputs)]
    if outputs > 1:
        ratios.append(Fraction(inputs - 1, outputs - 1))
    if distance := step.sampling.coordinates.step:
        ratio = Fraction(1 / distance if step.axis.transposed else distance)
        nearby = ratio.limit_denominator(max_period)
        if ratio > 0 and abs(nearby - ratio) < ratio * 1e-6:
            ratios.append(nearby)
    return list(dict.fromkeys(ratios))


def _longest_run(fidelity: Fidelity, ratio: Fraction) -> tuple[int, Run]:
    table = fidelity.ideal
    stride, period = ratio.numerator, min(ratio.denominator, table.out_length)
    whole = Run(_phases(table, stride, period, fidelity.from_real), stride, table.out_length)
    irregular = np.flatnonzero(fidelity.strays(whole.implied_table()))
    edges = np.concatenate([[-1], irregular, [table.out_length]])
    longest = int(np.diff(edges).argmax())
    start, stop = int(edges[longest]) + 1, int(edges[longest + 1])
    repeat, phase = np.divmod(np.arange(start, min(start + period, stop)), period)
    return start, Run(_rows(whole.phases, phase, repeat * stride), stride, stop - start)


def _phases(table: Table, stride: int, period: int, tolerance: float) -> Table:
    """The table of the first row of each phase that no border has touched."""
    clear = (table.first > 0) & (table.last < table.in_length - 1)
    merit = np.where(clear, table.taps + 1, table.count)
    rows = np.array([p + period * int(merit[p::period].argmax()) for p in range(period)])
    weights = table.weights[rows]
    # A coordinate that rounds just past a pixel gives its neighbour a weight of next to nothing.
    weights = np.where(np.abs(weights) > min(tolerance / 8, 1e-7), weights, 0)
    return _rows(
        Table.trimmed(table.in_length, table.first[rows], weights),
        np.arange(period),
        -(rows // period) * stride,
    )


def _rows(table: Table, rows: Array, shift: Array | int = 0) -> Table:
    return Table(table.in_length, table.first[rows] + shift, table.count[rows], table.weights[rows])
