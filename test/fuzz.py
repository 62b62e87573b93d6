"""Runs random resizes and graphs through IREE against PyTorch and onnxruntime."""

import argparse
import random
import sys
from collections import Counter
from functools import partial

import torch

import mlir_resize
from support import batch, generate, graphs, long_rows, models, spellings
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


def run_graphs(seed, target, counts, make=graphs.graph, dynamic=False, **options):
    """Gives a line for each wrong result. A refusal is counted by its cause."""
    rng = random.Random(seed)
    opset = rng.choice(graphs.OPSETS) if seed % 3 else None
    cases = [make(rng, opset) for _ in range(GRAPH_BATCH)]
    axes = rng.choice([(0,), (3,), (2, 3), (0, 2, 3), (0, 2, 3)]) if dynamic else ()
    return _graph_faults(cases, axes, target, counts, **options)


def _imported(cases, inputs, dynamic_axes):
    model, options = spellings.model_of(cases, dynamic_axes), {}
    if dynamic_axes and cases[0].opset is None:
        axes = dict.fromkeys(dynamic_axes, torch.export.Dim.AUTO)
        options["dynamic_shapes"] = ((axes,) * len(cases),)
    return models.imported(model, inputs, **options)


def _graph_faults(cases, axes, target, counts, **options):
    try:
        inputs = [each.input() for each in cases]
        compiled = batch.compile_guarded(_imported(cases, inputs, axes), target, **options)
        got = compiled(*inputs)
        problems = spellings.problems(cases, got if len(cases) > 1 else [got])
    except (mlir_resize.ResizeError, *NO_KERNEL) as error:
        if len(cases) > 1:
            each = (_graph_faults([case], axes, target, counts, **options) for case in cases)
            return [fault for faults in each for fault in faults]
        cause = str(error).splitlines()[0].rpartition("error: ")[2][:150]
        is_ours = isinstance(error, mlir_resize.ResizeError)
        counts[f"refused ({cause})" if is_ours else "no oracle"] += 1
        return []
    counts["graphs"] += len(cases)
    counts["fused ops"] += sum(len(each.fused) for each in compiled.outcomes)
    counts["moved convolutions"] += sum("low resolution" in str(o.fused) for o in compiled.outcomes)
    return [f"{g}: {problem}" for g, problem in zip(cases, problems, strict=True) if problem]


def run_long_row(seed, target, counts, **options):
    counts["long rows"] += 1
    fault = long_rows.fault(long_rows.long_row(random.Random(seed)), target, **options)
    return [fault] if fault else []


KINDS = {
    "resizes": (run_batch, BATCH),
    "areas": (partial(run_batch, make=generate.area_case), BATCH),
    "graphs": (run_graphs, GRAPH_BATCH),
    "chains": (partial(run_graphs, make=graphs.chain), GRAPH_BATCH),
    "blocks": (partial(run_graphs, make=graphs.block), GRAPH_BATCH),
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
    add("--device", help="cuda, hip or vulkan, in place of the CPU")
    add("--chip", help="for a device")
    add("--lanes", type=int, help="for iree-cpu, in place of the CPU's own")
    add("--fuse", action=argparse.BooleanOptionalAction, help="as in the pipelines (default on)")
    add("--dynamic", action="store_const", const=True, help="for graphs: lengths left to the run")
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
