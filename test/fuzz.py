"""Runs random resizes through IREE against PyTorch and onnxruntime, for as long as you like."""

import argparse
import random
import sys
from collections import Counter

import mlir_resize
from support import batch, generate

BATCH = 25


def run_batch(seed, target, counts, strategy="auto", longest=100, **options):
    """Gives a line for each fault. Only a forced strategy may refuse a case."""
    rng = random.Random(seed)
    make = generate.onnx_case if seed % 2 else generate.aten_case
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=500, help="how many configurations")
    parser.add_argument("--target", default="iree-cpu", choices=["iree-cpu", "linalg", "tosa"])
    parser.add_argument("--strategy", default="auto")
    parser.add_argument("--longest", type=int, default=100, help="the longest side of an image")
    parser.add_argument("--cpu", default="host", help="an LLVM CPU that this machine can run")
    parser.add_argument("--lanes", type=int, help="for iree-cpu, in place of the CPU's own")
    parser.add_argument("--guarded", action="store_true", help="crash if a kernel leaves a buffer")
    options = vars(parser.parse_args())
    first, count, counts = options.pop("seed"), options.pop("count"), Counter()
    for seed in range(first, first + -(-count // BATCH)):
        for fault in run_batch(seed, counts=counts, **options):
            counts["faults"] += 1
            print(f"seed {seed}: {fault}", flush=True)
    print(", ".join(f"{counts[key]} {key}" for key in ("static", "dynamic", "backward", "faults")))
    return counts["faults"] > 0


if __name__ == "__main__":
    sys.exit(main())
