"""Runs trials in processes of their own, since a wrong lowering may crash or hang."""

import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from multiprocessing.connection import wait

import ml_dtypes
import numpy as np
import torch
from torch_mlir import ir

import mlir_resize
from mlir_resize.api import Build
from mlir_resize.compiler.platforms import Platform, bytecode
from resize_tools.tolerance import mismatch
from support.models import onnx_text

BATCH, SECONDS = 16, 60
FAULTS = ("wrong", "failed", "crashed", "hung")


@dataclass(frozen=True)
class Trial:
    op: str
    """Such as `onnx.Pad`."""
    name: str
    variant: str
    prepare: Callable
    """Gives a function that imports the model, its inputs, and the expected outputs.

    It gives `None` if the op has no such variant, or the framework cannot run it.
    """
    printed_to: float = 0
    """The last digit of a test whose inputs and results were copied from a printout."""
    target: str = "iree-cpu"
    """Where a mend's trial shows its fault."""


@dataclass(frozen=True)
class Verdict:
    trial: Trial
    kind: str
    """`right`, `refused`, `absent` or one of `FAULTS`."""
    detail: str = ""

    def __str__(self):
        return f"{self.kind}: {self.trial.name}, {self.trial.variant}: {self.detail}"


def allowed_error(expected):
    """Two roundings of a narrow float, or what f32 loses in a long sum. Integers are exact."""
    if expected.dtype.kind in "iub":
        return 0
    finite = np.nan_to_num(expected.astype(np.float64), posinf=0, neginf=0)
    share = max(2 * float(ml_dtypes.finfo(expected.dtype).eps), 1e-4)
    return share * np.abs(finite).max(initial=0)


def warm_up():
    """What this process has loaded, the forked ones need not load each."""
    # PyTorch's threads would not survive a fork, and its next op would wait for them.
    torch.set_num_threads(1)
    x = torch.ones(2)
    for module in (
        mlir_resize.import_torch(torch.nn.ReLU(), x, dynamic_shapes=[{0: torch.export.Dim.AUTO}]),
        mlir_resize.import_onnx(onnx_text("g (float[2] x) => (float[2] y) { y = Relu(x) }")),
    ):
        Build(module, "iree-cpu", Platform.cpu()).compile()
    import iree.runtime  # noqa: F401


def verdicts_here(trials, target):
    """Kinds and details, from this process, for trials that are known not to crash."""
    found = _verdicts(trials, target)
    return [_verdicts([each], target)[0] for each in trials] if found is None else found


def _verdicts(trials, target):
    """One for each trial, or `None` if their module fails and so has to be taken apart."""
    platform, context = Platform.cpu(), mlir_resize.create_context()
    whole, found, calls = ir.Module.parse("module {}", context), {}, {}
    for number, trial in enumerate(trials):
        if (prepared := trial.prepare()) is None:
            found[number] = "absent", ""
            continue
        load, *calls[number] = prepared
        try:
            _move(Build(load(), target, platform).module, whole, f"trial{number}")
        except mlir_resize.ResizeError as error:
            is_named = trial.op.partition(".")[2].lower() in str(error).lower()
            # PyTorch's tracing fixes a length in an op that it does not name.
            is_named |= "export with that length fixed" in str(error)
            is_meant = is_named and "mlir-resize failed" not in str(error)
            found[number] = "refused" if is_meant else "failed", str(error)
            del calls[number]
    try:
        compiled = calls and Build(whole, None, platform).compile("local-sync")
    except mlir_resize.ResizeError as error:
        if len(calls) > 1:
            return None
        found, calls = found | dict.fromkeys(calls, ("failed", str(error))), {}
    for number, (inputs, expected) in calls.items():
        found[number] = _judged(trials[number], compiled, f"trial{number}", inputs, expected)
    return [found[number] for number in range(len(trials))]


def _move(module, whole, name):
    """A compilation has a fixed cost of several trials, so they share one module."""
    copy, symbols = (
        ir.Module.parse(bytecode(module), whole.context),
        ir.SymbolTable(whole.operation),
    )
    with whole.context:
        for op in list(copy.body):
            if op.operation.name == "func.func" and "sym_visibility" not in op.attributes:
                ir.SymbolTable.set_symbol_name(op.operation, name)
            if op.attributes["sym_name"].value not in symbols:
                whole.body.append(op)
                symbols = ir.SymbolTable(whole.operation)


def _judged(trial, compiled, name, inputs, expected):
    try:
        got = compiled.bind(*inputs, function=name).results()
    except mlir_resize.ResizeError as error:
        return "refused" if f" {trial.op} " in str(error) else "failed", str(error)
    pairs = zip(got if isinstance(got, tuple) else [got], expected, strict=True)
    problems = [mismatch(a, b, allowed_error(b) + trial.printed_to) for a, b in pairs]
    return ("wrong", str(problems)) if any(problems) else ("right", "")


def _child(trials, target, pipe):
    # A process group lets the parent end the compiler together with this process.
    os.setpgid(0, 0)
    warnings.simplefilter("ignore")
    try:
        pipe.send(_verdicts(trials, target))
    except Exception as error:
        pipe.send(None if trials[1:] else [("crashed", f"{type(error).__name__}: {error}")])
    os._exit(0)


def verdicts(trials, target="iree-cpu", batch=BATCH, seconds=SECONDS):
    """In the order in which they end. Trials of one framework and variant are compiled together."""
    fork, running = multiprocessing.get_context("fork"), {}
    ordered = sorted(trials, key=lambda each: (each.op[:4], each.variant, each.op))
    groups = (
        list(group) for _, group in groupby(ordered, lambda each: (each.op[:4], each.variant))
    )
    waiting = [group[n : n + batch] for group in groups for n in range(0, len(group), batch)][::-1]
    while waiting or running:
        while waiting and len(running) < len(os.sched_getaffinity(0)):
            some, (ours, theirs) = waiting.pop(), fork.Pipe(duplex=False)
            process = fork.Process(target=_child, args=(some, target, theirs))
            process.start()
            theirs.close()
            running[ours] = some, process, time.monotonic() + seconds
        ready = wait(list(running), 1)
        for pipe, (some, process, deadline) in list(running.items()):
            if pipe not in ready and time.monotonic() < deadline:
                continue
            del running[pipe]
            if (results := _results(some, process, pipe if pipe in ready else None)) is None:
                size = -(-len(some) // 4)
                waiting += [some[n : n + size] for n in range(0, len(some), size)]
            else:
                yield from (
                    Verdict(each, *result) for each, result in zip(some, results, strict=True)
                )


def _results(trials, process, pipe):
    """Without a pipe, the process has run out of time."""
    try:
        if pipe:
            return pipe.recv()
        os.killpg(process.pid, signal.SIGKILL)
        fault = "hung", "no end in the time allowed"
    except EOFError:
        process.join()
        fault = "crashed", f"exit status {process.exitcode}"
    process.join()
    return None if trials[1:] else [fault]
