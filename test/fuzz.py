"""Runs random ops and graphs through IREE against PyTorch and onnxruntime."""

import argparse
import itertools
import logging
import os
import random
import re
import sys
import warnings
from collections import Counter
from functools import partial

import mlir_resize
from mlir_resize.targets.cpu.levels import DOTS
from mlir_resize.targets.npu.chips import CHIPS
from resize_tools.bench.workloads.resizes import allocate
from support import (
    attentions,
    batch,
    blocks,
    generate,
    graphs,
    int8_graphs,
    layers,
    long_rows,
    partly_quantised,
    probes,
    samplers,
    selections,
    spellings,
)
from support.onnx_node import NO_KERNEL
from support.quantised_networks import QuantisedNetwork

BATCH, GRAPH_BATCH, PROBE_BATCH = 25, 20, 10
"""Cases in one module. A compilation has a fixed cost of several cases."""
TESTED_GRAPHS = 5
"""Graphs in one module of the test suite, which takes a small sample."""
REFUSALS = {
    "tosa": ("TOSA 1.0 has no i64", "element type 'f64' is not legal", "requires any of [int16]"),
}
"""What a target may say of a valid graph."""
MOST_EXCUSED = 0.02


def run_batch(
    seed,
    target,
    counts,
    strategy="auto",
    longest=100,
    make=None,
    dynamic=False,
    size=BATCH,
    **options,
):
    """Gives a line for each fault. Only a forced strategy may refuse a case."""
    rng = random.Random(seed)
    make = make or (generate.onnx_case if seed % 2 else generate.aten_case)
    is_tosa = target == "tosa"
    # Without our flags, `iree-compile` demotes f64.
    has_f64 = not (is_tosa or options.get("plain"))
    drawn = (make(rng, is_tosa, longest, wide_types=has_f64) for _ in itertools.count())
    cases = list(itertools.islice((case for case in drawn if case.dynamic or not dynamic), size))
    if strategy in ("conv", "resize"):
        outcomes = mlir_resize.lower(batch.parse(cases), target, strategy=strategy, strict=False)
        cases = [case for case, outcome in zip(cases, outcomes, strict=True) if outcome.lowered]
    for case in cases:
        is_dynamic = case.dynamic or getattr(case, "runtime_operands", False)
        is_backward = getattr(case, "variant", "") == "_backward"
        counts["backward" if is_backward else "dynamic" if is_dynamic else "static"] += 1
    return _faults(cases, target, strategy=strategy, **options) if cases else []


def _faults(cases, target, **options):
    try:
        return batch.faults(cases, target, **options)
    except (mlir_resize.ResizeError, mlir_resize.ResizeWarning) as error:
        if len(cases) == 1:
            return [f"{cases[0]}: {error}"]
    return [fault for half in _halves(cases) for fault in _faults(half, target, **options)]


def _halves(cases):
    return cases[: len(cases) // 2], cases[len(cases) // 2 :]


def run_graphs(
    seed,
    target,
    counts,
    make=graphs.graph,
    opsets=graphs.OPSETS,
    dynamic=False,
    size=TESTED_GRAPHS,
    **options,
):
    """Gives a line for each wrong result, and for each failure that has no excuse."""
    rng = random.Random(seed)
    opset = rng.choice(opsets) if seed % 3 else None
    cases = [make(rng, opset) for _ in range(size)]
    axes = rng.choice([(0,), (3,), (2, 3), (0, 2, 3), (0, 2, 3)]) if dynamic else ()
    return graph_faults(
        cases,
        partial(spellings.imported, dynamic_axes=axes),
        spellings.problems,
        target,
        counts,
        **options,
    )


def run_convolutions(seed, target, counts, **options):
    # torch-mlir has no grouped 3-D convolution for TOSA.
    make = partial(layers.convolved, groups_volumes=target != "tosa")
    return run_graphs(seed, target, counts, make, (11, 17, 22), **options)


def run_samplers(seed, target, counts, **options):
    make = partial(samplers.sampled, has_boxes=target != "tosa")
    return run_graphs(seed, target, counts, make, (16, 19, 20, 22), **options)


def run_probes(seed, target, counts, dynamic=False, size=PROBE_BATCH, **options):
    rng = random.Random(seed)
    opset = rng.choice([*graphs.OPSETS[3:], 20, 24]) if seed % 3 == 2 else None
    cases = [probes.probe(rng, opset) for _ in range(size)]
    axes = rng.choice([(0,), (2, 3), (0, 2, 3)]) if dynamic else ()
    load = partial(probes.imported, dynamic_axes=axes, as_written=seed % 3 == 1)
    return graph_faults(cases, load, probes.problems, target, counts, **options)


def graph_faults(cases, load, judge, target, counts, **options):
    """`load` imports some cases as one module, and `judge` says what is wrong with each result."""
    inputs = [x for case in cases for x in case.inputs()]
    try:
        compiled = batch.compile_guarded(load(cases), target, **options)
        got = compiled(*(shared := list(map(_aligned, inputs))))
        if any(a.tobytes() != b.tobytes() for a, b in zip(shared, inputs, strict=True)):
            raise mlir_resize.ResizeError("the model changed its input")
        problems = judge(cases, got if len(cases) > 1 else [got])
    except (mlir_resize.ResizeError, mlir_resize.ResizeWarning, *NO_KERNEL) as error:
        if len(cases) > 1:
            each = (
                graph_faults(some, load, judge, target, counts, **options)
                for some in _halves(cases)
            )
            return [fault for faults in each for fault in faults]
        if excuse := _excuse(error, target, partial(load, cases), inputs):
            counts[excuse] += 1
            return []
        return [f"{cases[0]}: {error}"]
    counts["graphs"] += len(cases)
    counts["kernels"] += sum(str(each.form).startswith("kernel") for each in compiled.outcomes)
    counts["fused ops"] += sum(len(each.fused) for each in compiled.outcomes)
    counts["moved convolutions"] += sum("low resolution" in str(o.fused) for o in compiled.outcomes)
    return [f"{g}: {problem}" for g, problem in zip(cases, problems, strict=True) if problem]


def _aligned(x):
    """A call shares the memory of such an array, where it would copy another."""
    copy = allocate(x.shape, x.dtype)
    copy[...] = x
    return copy


def _excuse(error, target, load, inputs):
    if isinstance(error, NO_KERNEL):
        return "excused: no oracle"
    if refusal := next((each for each in REFUSALS.get(target, ()) if each in str(error)), None):
        return f"refused ({refusal})"
    try:
        batch.compile_guarded(load(), None)(*inputs)
    except (mlir_resize.ResizeError, mlir_resize.ResizeWarning) as theirs:
        # Stock IREE fails on many resizes, so its failure has to be the same one.
        if _cause(theirs) == _cause(error):
            return f"excused: fails in stock IREE too ({_cause(error)})"
    return None


def _cause(error):
    """Without the place, the names of ops, and the numbers of values."""
    line = str(error).splitlines()[0].partition("; ")[0]
    line = re.split(r"iree-compile failed: |error: \S+: ", line)[-1]
    return re.sub(r"%\w+", "%", line)[:120]


def run_long_rows(seed, target, counts, size=1, **options):
    rng = random.Random(seed)
    counts["long rows"] += size
    faults = (long_rows.fault(long_rows.long_row(rng), target, **options) for _ in range(size))
    return list(filter(None, faults))


def run_networks(
    seed, counts, size=1, dynamic=False, target=None, strategy=None, kind=blocks.Network, **options
):
    rng = random.Random(seed)
    networks = [kind(rng, f"n{number}") for number in range(size)]
    axes = rng.choice([(0,), (2, 3), (0, 2, 3)]) if dynamic else ()

    def problems_of(some):
        problems, outcomes = blocks.problems(some, axes, **options)
        counts["graphs"] += len(some)
        counts["layers in networks"] += sum("network" in str(each.form) for each in outcomes)
        counts["other layers"] += sum("network" not in str(each.form) for each in outcomes)
        counts.update(x.name for x in DOTS for each in outcomes if x.name in str(each.form))
        return problems

    return _bisected(networks, problems_of)


def run_selections(seed, counts, size=1, dynamic=False, strategy=None, **options):
    rng = random.Random(seed)
    cases = [selections.Selection(rng, f"s{number}") for number in range(size)]
    counts.update(each.node.op_type for each in cases)
    return _bisected(cases, partial(selections.problems, dynamic=dynamic, **options))


def run_transformers(seed, counts, size=1, dynamic=False, target=None, strategy=None, **options):
    rng, route = random.Random(seed), attentions.ROUTES[seed // 2 % len(attentions.ROUTES)]
    cases = [rng.choice([attentions.Attention, attentions.Norm])(rng) for _ in range(size)]
    counts.update(f"{type(each).__name__} by {route}" for each in cases)

    def problems_of(some):
        problems, outcomes = attentions.problems(some, route, dynamic, **options)
        counts.update(f"{each.form} by {route}" for each in outcomes if each.form)
        return problems

    return _bisected(cases, problems_of)


def _bisected(cases, problems_of):
    """A line for each case that is wrong, or that makes the module of all of them fail."""
    try:
        return [f"{x}: {own}" for x, own in zip(cases, problems_of(cases), strict=True) if own]
    except (mlir_resize.ResizeError, mlir_resize.ResizeWarning) as error:
        halves = _halves(cases) if len(cases) > 1 else ()
        return [x for half in halves for x in _bisected(half, problems_of)] or [
            f"{cases[0]}: {error}"
        ]


def run_int8(seed, counts, size=1, **_):
    """The chips take turns, and so do graphs that are wholly quantised and partly in floats.

    A refusal is a fault too, but for a limit that the chip states or an op that is left in floats.
    """
    rng, chip, faults = random.Random(seed), list(CHIPS)[seed % 2], []
    kind = partly_quantised.Graph if seed // 2 % 2 else int8_graphs.Graph
    for graph in (kind(rng) for _ in range(size)):
        try:
            problem = graph.problem(chip)
            counts[graph.KIND] += 1
        except mlir_resize.ResizeError as error:
            problem = None if graph.may_be_refused(chip, str(error)) else error
            counts[f"{graph.KIND}, refused"] += 1
        faults += [f"{graph}: {problem}"] * bool(problem)
    return faults


KINDS = {
    "resizes": (run_batch, BATCH),
    "areas": (partial(run_batch, make=generate.area_case), BATCH),
    "graphs": (run_graphs, GRAPH_BATCH),
    "chains": (partial(run_graphs, make=graphs.chain), GRAPH_BATCH),
    "blocks": (partial(run_graphs, make=graphs.block), GRAPH_BATCH),
    "convolutions": (run_convolutions, GRAPH_BATCH),
    "samplers": (run_samplers, GRAPH_BATCH),
    "overloads": (run_probes, PROBE_BATCH),
    "rows": (run_long_rows, 1),
    "networks": (run_networks, GRAPH_BATCH),
    "quantised": (partial(run_networks, kind=QuantisedNetwork), GRAPH_BATCH),
    "transformers": (run_transformers, PROBE_BATCH),
    "selections": (run_selections, BATCH),
    "int8": (run_int8, 1),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("kind", nargs="?", default="resizes", choices=KINDS, help="rows are long ones")
    add("--seed", type=int, default=0)
    add("--count", type=int, default=500, help="how many configurations")
    add("--target", default="iree-cpu", choices=["iree-cpu", "linalg", "tosa"])
    add("--strategy", default="auto")
    add("--longest", type=int, help="for resizes: the longest side of an image (default 100)")
    add("--cpu", default="host", help="an LLVM CPU that this machine can run")
    add("--device", help="cuda, hip or vulkan, in place of the CPU")
    add("--chip", help="for a device")
    add("--lanes", type=int, help="for iree-cpu, in place of the CPU's own")
    add("--form", help="for iree-cpu")
    add("--fuse", action=argparse.BooleanOptionalAction, help="as in the pipelines (default on)")
    add(
        "--dynamic", action="store_const", const=True, help="leave lengths to the run in every case"
    )
    add("--guarded", action="store_true", help="crash if a kernel leaves a buffer")
    options = {key: value for key, value in vars(parser.parse_args()).items() if value is not None}
    if options["target"] == "tosa" and options.get("dynamic"):
        parser.error("TOSA has no dynamic lengths")
    warnings.simplefilter("ignore", FutureWarning)
    warnings.filterwarnings("ignore", ".*(no resize|no test of ours)")
    warnings.filterwarnings("error", "iree-compile failed with")
    os.environ["MLIR_RESIZE_CACHE_MB"] = "0"
    logging.disable(logging.WARNING)
    run, size = KINDS[options.pop("kind")]
    options["size"] = size
    first, count, counts = options.pop("seed"), options.pop("count"), Counter(faults=0)
    for seed in range(first, first + -(-count // size)):
        plain = seed % 4 == 3 and "device" not in options and run is not run_probes
        for fault in run(seed, counts=counts, plain=plain, **options):
            counts["faults"] += 1
            print(f"seed {seed}: {fault}", flush=True)
    print("\n".join(f"{number} {key}" for key, number in sorted(counts.items())))
    excused = sum(number for key, number in counts.items() if key.startswith("excused"))
    print(f"{excused} excused")
    return counts["faults"] > 0 or excused > MOST_EXCUSED * count


if __name__ == "__main__":
    sys.exit(main())
