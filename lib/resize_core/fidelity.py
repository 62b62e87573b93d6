"""The legality test of every special form: how far its table may be from the real one.

A framework computes coordinates in f32, so its table wobbles around the ideal one, which exact
coordinates would give. A convolution or a `tosa.resize` cannot wobble. Each of its rows must be

- within the published tolerance of the framework's row, and
- no further from the ideal row than the framework itself gets anywhere on the axis.

The first alone would pass anything on a long axis: 1,500,000 → 3,000,000 with aligned corners is
within it of an exact doubling, which ends half a pixel off. Nearest has to match exactly.
"""

from dataclasses import dataclass, replace

import numpy as np

from resize_core.elements import Element
from resize_core.steps import StaticStep
from resize_core.tables import Array, Table, build_table

# Of one row's weights, as f32.
_WEIGHT_ROUNDING = 1e-6


@dataclass(frozen=True)
class Fidelity:
    """Distances are sums, over a row, of the differences between weights."""

    real: Table
    ideal: Table
    from_real: float
    from_ideal: float

    @staticmethod
    def of(step: StaticStep, element: Element) -> "Fidelity":
        table, sampling = step.table, step.sampling
        if table.is_selection or sampling.window.picks:
            return Fidelity(table, table, 0, 0)
        if table.weights.dtype == np.float64:
            rounding = 1e-12 if element.is_float else 1e-15
            return Fidelity(table, table, rounding, rounding)

        length = max(table.in_length, table.out_length if step.axis.transposed else 0)
        published = _WEIGHT_ROUNDING + 3.6e-7 * length
        ideal = table
        if sampling.ideal is not None:
            exact = replace(sampling, coordinates=sampling.ideal)
            ideal = build_table(replace(step.axis, sampling=exact), refuses_noise=False)
            ideal = replace(ideal, weights=ideal.weights.astype(np.float32))
        return Fidelity(
            table,
            ideal,
            published if element.name == "f32" else min(published, 2**-12),
            _WEIGHT_ROUNDING + float(table.distances(ideal).max()),
        )

    def strays(self, table: Table) -> Array:
        """A flag for each output at which `table` is too far off."""
        strays: Array = table.distances(self.real) > self.from_real
        if self.ideal is not self.real or self.from_ideal < self.from_real:
            strays |= table.distances(self.ideal) > self.from_ideal
        return strays
