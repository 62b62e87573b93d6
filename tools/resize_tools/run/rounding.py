"""The error that an output's last ops leave in it, however small the output is.

onnxruntime computes a sigmoid with an error of about 1e-7, whatever its value is. So a score of
6e-6 differs in its third digit from the exact one, and only a bound of this kind passes it.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from resize_core.tables import Array
from resize_tools.run.slack import Slack
from resize_tools.tolerance import magnitude_of

_ROUNDINGS = 4


def rounding_of(slack: Slack, value: Callable[[str | float], Array], dtype: np.dtype[Any]) -> float:
    """`value` gives the framework's value of an operand. 16-bit floats are computed in f32."""
    eps = _ROUNDINGS * float(np.finfo(np.float64 if dtype == np.float64 else np.float32).eps)
    size = cache(lambda operand: magnitude_of(value(operand)))

    @cache
    def of(own: Slack) -> float:
        if (op := own.op) is None or not own.is_float:
            return 0
        reals = {name: each for name, each in own.sources.items() if each.is_float}
        match op.kind:
            case "squash":
                return eps
            case "gate" | "sum":
                return eps * max([op.kind == "gate", *map(size, reals)])
            case "layer":
                return eps * float(np.prod(sorted(map(size, reals))[-2:]))
            case "product" if len(op.operands) == 2:
                pairs = zip(op.operands, op.operands[::-1], strict=True)
                return sum(of(reals[a]) * size(b) for a, b in pairs if a in reals and of(reals[a]))
            case "move" | "pick" | "linear" | "cubic":
                return max(map(of, reals.values()), default=0)
        return 0

    return of(slack)
