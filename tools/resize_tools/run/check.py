"""`--check`: each output against the framework's, by the rule for what the output holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlir_resize.importers.foreign import failing_as
from resize_core.tables import Array
from resize_tools.run import picks
from resize_tools.run.oracles import Oracle
from resize_tools.run.rounding import rounding_of
from resize_tools.run.slack import Op, Slack
from resize_tools.tolerance import allowed_model_error, coordinate_drift, magnitude_of, mismatch

_MAX_ERROR_RATIO = 1.15


@dataclass(frozen=True)
class Comparison:
    oracle: Oracle
    inputs: Sequence[Array]
    atol: float | None = None
    rtol: float | None = None
    reference: Oracle | None = None
    """The float model from which a quantised one was made."""
    steps: Sequence[float] | None = None
    """The scale of each output, where an NPU gives them as int8."""

    def problem(self, number: int, got: Array) -> str | None:
        """Says how this output is wrong, if it is."""
        expected, slack = self._expected[number], self.oracle.slacks[number]
        problem = self._by_element(number, got, expected, slack)
        if (
            problem
            and slack.selections
            and (got.ndim, got.dtype) == (expected.ndim, expected.dtype)
        ):
            return self._as_picks(got, expected, slack)
        return problem

    def _by_element(self, number: int, got: Array, expected: Array, slack: Slack) -> str | None:
        if (got.shape, got.dtype) != (expected.shape, expected.dtype):
            return mismatch(got, expected, 0)
        if (self.atol, self.rtol) != (None, None):
            size = np.abs(np.nan_to_num(expected.astype(np.float64)))
            return mismatch(got, expected, (self.atol or 0) + (self.rtol or 0) * size)
        is_whole = expected.dtype.kind in "iub"
        if slack.selections and not slack.levels:
            return mismatch(got, expected, 0) if is_whole else self._as_floats(got, expected, slack)
        if slack.choice or (is_whole and not slack.levels):
            return self._as_labels(got, expected, slack)
        if slack.is_deep or self.steps or self.reference:
            return self._on_average(number, got, expected, slack)
        if is_whole:
            return mismatch(got, expected, slack.levels)
        return self._as_floats(got, expected, slack)

    @cached_property
    def _expected(self) -> Sequence[Array]:
        with failing_as(f"{self.oracle.name} cannot run the model"):
            return self.oracle.outputs(self.inputs)

    def _value(self, operand: str | float) -> Array:
        if not isinstance(operand, str):
            return np.array(operand)
        with failing_as(f"{self.oracle.name} cannot compute {operand!r}"):
            return self.oracle.value(operand, self.inputs)

    def _level(self, slack: Slack) -> float:
        return float(self._value(slack.scale).max()) if slack.scale else 1

    def _as_picks(self, got: Array, expected: Array, slack: Slack) -> str | None:
        def margin(x: Array) -> float:
            return 0 if x.dtype.kind in "iub" else allowed_model_error(self.inputs, x)

        allowed = margin(expected)
        if (self.atol, self.rtol) != (None, None):
            allowed = (self.atol or 0) + (self.rtol or 0) * magnitude_of(expected)
        ties = [
            picks.ties_of(each, self._value, margin, self._near_ties) for each in slack.selections
        ]
        return picks.problem_with(got, expected, ties, allowed, self.oracle.name)

    def _near_ties(self, slack: Slack) -> Array:
        return self._ties(slack.choice, slack) if slack.choice else np.array(False)

    def _on_average(self, number: int, got: Array, expected: Array, slack: Slack) -> str | None:
        """In a whole int8 model, no bound holds for single elements."""
        if self.reference:
            with failing_as(f"{self.reference.name} cannot run the reference"):
                exact = self.reference.outputs(self.inputs)[number].astype(np.float64)
            if exact.shape != got.shape:
                return f"the reference gives {exact.shape}, and not {got.shape}"
            ours, theirs = (float(np.abs(each - exact).mean()) for each in (got, expected))
            if ours <= _MAX_ERROR_RATIO * theirs:
                return None
            return (
                f"its mean error against the reference is {ours:g}, over {_MAX_ERROR_RATIO} times "
                f"{self.oracle.name}'s {theirs:g}"
            )
        # An output that no quantiser follows has the step that one would have given it.
        step = max(self._level(slack) if slack.scale else 0, float(np.ptp(expected)) / 255)
        step = max(step, self.steps[number] if self.steps else expected.dtype.kind in "iu")
        distance = float(np.abs(got.astype(np.float64) - expected).mean())
        if distance <= step:
            return None
        return (
            f"off by {distance:g} on average, over one quantisation step of {step:g}; "
            "--reference judges by the error against the float model instead"
        )

    def _as_floats(self, got: Array, expected: Array, slack: Slack) -> str | None:
        rounding = allowed_model_error(self.inputs, expected)
        if not (problem := mismatch(got, expected, rounding)):
            return None
        rounding = max(rounding, rounding_of(slack, self._value, expected.dtype))
        if not (problem := mismatch(got, expected, rounding)):
            return None
        if slack.levels:
            level = self._level(slack)
            problem = mismatch(got, expected, rounding + slack.levels * level)
            return problem and f"{problem} ({slack.levels} × a quantisation step of {level:g})"
        if mismatch(got, expected, rounding + coordinate_drift(self.inputs, expected)):
            return problem
        return (
            f"{problem}; on rows this long, {self.oracle.name}'s own f32 coordinates could "
            "explain that, so give a smooth input or --atol"
        )

    def _as_labels(self, got: Array, expected: Array, slack: Slack) -> str | None:
        is_float = expected.dtype.kind not in "iub"
        if is_float and not self._as_floats(got, expected, Slack()):
            return None
        rounding = allowed_model_error(self.inputs, expected) if is_float else 0
        differs = (
            ~(np.abs(got.astype(np.float64) - expected) <= rounding)
            if is_float
            else got != expected
        )
        if differs.any() and slack.choice:
            ties = self._ties(slack.choice, slack)
            if ties.squeeze().shape == differs.squeeze().shape:
                differs = differs & ~ties.reshape(differs.shape)
            elif differs.mean() <= ties.mean():
                # The labels have been moved about since, so only the ties' share can be compared.
                return None
        if not differs.any():
            return None
        first = tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
        return f"{differs.sum()} of {differs.size} labels differ, the first at {first}"

    def _ties(self, choice: Op, slack: Slack) -> Array:
        """Where the framework's scores are so close that rounding may decide."""
        scores, *others = map(self._value, choice.operands)
        if scores.dtype.kind in "iub" and not slack.levels:
            return np.array(False)
        margin = slack.levels * self._level(slack)
        margin += 0 if scores.dtype.kind in "iub" else allowed_model_error(self.inputs, scores)
        wide = scores.astype(np.float64)
        if choice.kind == "compare":
            return np.asarray(np.abs(wide - (others[0] if others else wide)) <= margin)
        wide = wide if choice.kind == "argmax" else -wide
        is_near = wide >= wide.max(choice.axis, keepdims=True) - 2 * margin
        return np.asarray(is_near.sum(choice.axis) > 1)
