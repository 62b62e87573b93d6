"""Times several calls in turns, so that a change in the machine's mood hits them all alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

T = TypeVar("T")
_WARM_UP_SECONDS = 0.015
_TURN_SECONDS = 0.03


def median_seconds(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    turns: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            # Refills the caches, and outlasts the spinning threads of the library before.
            _repeat(call, _WARM_UP_SECONDS)
            turns[name].append(statistics.median(_repeat(call, _TURN_SECONDS)))
    return {name: statistics.median(seconds) for name, seconds in turns.items()}


def clocked(call: Callable[[], T]) -> tuple[T, float]:
    """The result of one call, and its seconds."""
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def _repeat(call: Callable[[], object], seconds: float) -> list[float]:
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while not durations or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start)
    return durations
