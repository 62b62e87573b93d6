"""Picks the schedule of one resize: every legal form is costed, and the cheapest wins."""

from collections.abc import Callable
from functools import partial

from mlir_resize.targets.cpu.resize.columns import plan as columns
from mlir_resize.targets.cpu.resize.rows import plan as rows
from mlir_resize.targets.cpu.resize.schedule import Problem, Schedule
from resize_core.failure import MatchFailure

_CANDIDATES: dict[str, Callable[[Problem], Schedule]] = {
    **{name: partial(rows.plan, name=name) for name in rows.FORMS},
    "columns": columns.plan,
}
EXACT_FORMS: dict[str, Callable[[Problem], Schedule]] = {
    **{
        f"{name}-{label}": partial(rows.plan, name=name, orders=[order])
        for name in rows.FORMS
        for label, order in rows.ORDERS.items()
    },
    "columns": columns.plan,
}
"""Each form in each order."""
FORMS = _CANDIDATES | EXACT_FORMS
"""What `form=` may ask for. A form's bare name stands for its cheapest order."""


def choose(problem: Problem, form: str) -> tuple[Schedule, tuple[str, ...]]:
    """The cheapest schedule or the one that is asked for, and why each other form lost."""
    if form != "auto":
        return FORMS[form](problem), ()
    found: dict[str, Schedule] = {}
    declined = []
    for name, plan in _CANDIDATES.items():
        try:
            found[name] = plan(problem)
        except MatchFailure as failure:
            declined.append(f"{name}: {failure}")
    if not found:
        raise MatchFailure("; ".join(declined))

    def with_stalls(schedule: Schedule) -> float:
        """Stalls count only here. What to fuse is decided on instructions alone."""
        return schedule.cost + problem.burst_cost * schedule.stores_in_bursts

    chosen = min(found.values(), key=with_stalls)
    declined += [
        f"{name}: an estimated {with_stalls(schedule) / with_stalls(chosen):.1f}x the instructions"
        for name, schedule in found.items()
        if schedule is not chosen
    ]
    return chosen, tuple(declined)
