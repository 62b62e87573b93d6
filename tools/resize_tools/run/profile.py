"""`--profile`: the time of each dispatch on one thread, under the nodes that it computes."""

import json
import re
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from mlir_resize import CompiledModel, ResizeError
from mlir_resize.api import Build
from mlir_resize.compiler.failures import places_in
from mlir_resize.compiler.interface import public_functions
from mlir_resize.outcome import Place
from resize_core.tables import Array
from resize_tools.run.work import LeastWork, floor_seconds, peak_products

_CALLS = 9
_SYMBOL = r'@("[^"]*"|[^\s:\[(]+)'
_SITE = re.compile(
    rf"stream\.cmd\.dispatch {_SYMBOL}::{_SYMBOL}.*?^\s*\}} (loc\(.*?)$", re.M | re.S
)
_MOST_NAMED = 3


def report(
    build: Build,
    compiled: CompiledModel,
    inputs: Sequence[Array],
    work: LeastWork,
    parameters: Mapping[str, str],
) -> Iterator[str]:
    sites: dict[str, list[list[Place]]] = defaultdict(list)
    text = build.platform.scheduled(build.module)
    for _, kernel, location in _SITE.findall(text[text.find("util.func public") :]):
        sites[kernel.strip('"')].append(list(dict.fromkeys(places_in(location))))
    seconds: dict[tuple[Place, ...], float] = defaultdict(float)
    function = next(iter(public_functions(build.module)))
    for kernel, durations in _durations(compiled, function, inputs, parameters).items():
        # Nodes that share a kernel take their turns in the order of the program.
        own = sites[kernel] if len(durations) == _CALLS * len(sites[kernel]) else [[Place(kernel)]]
        for number, site in enumerate(own):
            turns = np.reshape(durations[number :: len(own)], (_CALLS, -1)).sum(axis=1)
            seconds[tuple(site)] += statistics.median(turns)
    total, peak = sum(seconds.values()), peak_products(build.platform)
    yield f"profile: {total * 1e3:.3f} ms in dispatches, on one thread of {peak / 1e9:.0f} G FMA/s"
    yield f"{'ms':>9} {'share':>6} {'of FMA peak':>12} {'of memory floor':>16}  nodes"
    for places, taken in sorted(seconds.items(), key=lambda each: -each[1]):
        products, traffic = work.products(places), work.traffic(set(places))
        of_peak = f"{products / peak / taken:.0%}" if products else "-"
        of_floor = f"{floor_seconds(traffic) / taken:.0%}" if traffic else "-"
        # The convolutions come first, since the ops behind them cost next to nothing.
        named = sorted(places, key=lambda each: not work.products([each]))
        more = f" and {len(named) - _MOST_NAMED} more" * (len(named) > _MOST_NAMED)
        nodes = ", ".join(named[:_MOST_NAMED]) + more
        yield f"{taken * 1e3:9.3f} {taken / total:6.1%} {of_peak:>12} {of_floor:>16}  {nodes}"
    yield "totals:"
    kinds = defaultdict(list)
    for places in seconds:
        kinds[work.kind(places)].append(places)
    totals = {kind: sum(seconds[each] for each in own) for kind, own in kinds.items()}
    for kind, taken in sorted(totals.items(), key=lambda each: -each[1]):
        products = work.products({place for each in kinds[kind] for place in each})
        of_peak = f"{products / peak / taken:.0%}" if products else "-"
        yield f"{taken * 1e3:9.3f} {taken / total:6.1%} {of_peak:>12} {'':>16}  {kind}"


def _durations(
    compiled: CompiledModel, function: str, inputs: Sequence[Array], parameters: Mapping[str, str]
) -> dict[str, list[float]]:
    """The seconds of each kernel's dispatches, in order. Only IREE's tools can record them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compiled.save(folder / "model.vmfb")
        for number, x in enumerate(inputs):
            np.save(folder / f"{number}.npy", x)
        _tool(
            "iree-benchmark-module",
            *(f"--module={folder / 'model.vmfb'}", f"--function={function}"),
            *(f"--input=@{folder / str(number)}.npy" for number in range(len(inputs))),
            *(f"--parameters={scope}={path}" for scope, path in parameters.items()),
            *(
                "--device=local-sync",
                "--device_allocator=caching",
                f"--benchmark_min_time={_CALLS}x",
            ),
            "--device_profiling_mode=host-execution,executable-metadata",
            f"--device_profiling_output={folder / 'profile'}",
        )
        lines = _tool("iree-profile", "export", "--format=ireeperf-jsonl", str(folder / "profile"))
    found = defaultdict(list)
    for event in map(json.loads, lines.splitlines()):
        if event.get("op") == "dispatch":
            found[event["key"]].append(event["duration_ns"] / 1e9)
    # A kernel that runs less often than the model belongs to its start, or to a branch.
    return {
        kernel: each[len(each) % _CALLS :] for kernel, each in found.items() if len(each) >= _CALLS
    }


def _tool(name: str, *arguments: str) -> str:
    from iree import _runtime_libs

    command = [str(Path(_runtime_libs.__file__).with_name(name)), *arguments]
    run = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if run.returncode:
        cause = run.stderr.strip().rpartition("\n")[2]
        raise ResizeError(f"{name} could not profile the model: {cause}")
    return run.stdout
