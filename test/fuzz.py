"""Runs random resizes and graphs through IREE against PyTorch and onnxruntime."""

import argparse
import random
import sys
from collections import Counter
from functools import partial

import mlir_resize
from resize_tools.tolerance import mismatch
from support import batch, generate, graphs, long_rows, spellings
from support.onnx_node import NO_KERNEL

BATCH, GRAPH_BATCH = 25, 5


def run_batch(seed, target, counts, strategy="auto", longest=100, make=None, **options):
    """Gives a line for each fault. Only a forced strategy may refuse a case."""
    rng = random.Random(seed)
    make = make or (generate.onnx_case if seed % 2 else generate.aten_case)
    is_tosa = target == "tosa"
    cases = [make(rng, is_tosa, longest, wide_types=not is_tosa) for _ in range(BATCH)]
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
    except mlir_resize.ResizeError as error:
        if len(cases) == 1:
            return [f"{cases[0]}: {error}"]
    halves = cases[: len(cases) // 2], cases[len(cases) // 2 :]
    return [fault for half in halves for fault in _faults(half, target, **options)]


def run_graphs(seed, target, counts, neighbours=graphs.NEIGHBOURS, **options):
    """Gives a line for each wrong result. A refusal is counted by its cause."""
    rng = random.Random(seed)
    opset = rng.choice(graphs.OPSETS) if seed % 3 else None
    cases = [graphs.graph(rng, opset, neighbours) for _ in range(GRAPH_BATCH)]
    return _graph_faults(cases, target, counts, **options)


def _graph_faults(cases, target, counts, **options):
    try:
        module, expected = spellings.imported(cases)
        got = batch.compile_guarded(module, target, **options)(*(each.input() for each in cases))
    except (mlir_resize.ResizeError, *NO_KERNEL) as error:
        if len(cases) > 1:
            return [f for case in cases for f in _graph_faults([case], target, counts, **options)]
        cause = str(error).splitlines()[0].rpartition("error: ")[2][:150]
        counts[
            f"refused ({cause})" if isinstance(error, mlir_resize.ResizeError) else "no oracle"
        ] += 1
        return []
    counts["graphs"] += len(cases)
    results = zip(cases, got if len(cases) > 1 else [got], expected, strict=True)
    return [f"{g}: {problem}" for g, a, b in results if (problem := mismatch(a, b, g.error))]


def run_long_row(seed, target, counts, **options):
    counts["long rows"] += 1
    fault = long_rows.fault(long_rows.long_row(random.Random(seed)), target, **options)
    return [fault] if fault else []


KINDS = {
    "resizes": (run_batch, BATCH),
    "areas": (partial(run_batch, make=generate.area_case), BATCH),
    "graphs": (run_graphs, GRAPH_BATCH),
    "rows": (run_long_row, 1),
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
    add("--lanes", type=int, help="for iree-cpu, in place of the CPU's own")
    add("--guarded", action="store_true", help="crash if a kernel leaves a buffer")
    options = {key: value for key, value in vars(parser.parse_args()).items() if value is not None}
    run, size = KINDS[options.pop("kind")]
    first, count, counts = options.pop("seed"), options.pop("count"), Counter(faults=0)
    for seed in range(first, first + -(-count // size)):
        for fault in run(seed, counts=counts, **options):
            counts["faults"] += 1
            print(f"seed {seed}: {fault}", flush=True)
    print("\n".join(f"{number} {key}" for key, number in sorted(counts.items())))
    return counts["faults"] > 0


if __name__ == "__main__":
    sys.exit(main())
