"""Runs trials in processes of their own, since a wrong lowering may crash or hang."""

import multiprocessing
import os
import re
import signal
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from multiprocessing.connection import wait

import torch
from torch_mlir import ir

import mlir_resize
from mlir_resize.api import Build
from mlir_resize.compiler.platforms import Platform, bytecode
from mlir_resize.torch_ir.upstream import ops_in
from support.models import onnx_text

BATCH, SECONDS = 24, 90
FAULTS = ("wrong", "failed", "crashed", "hung")


@dataclass(frozen=True)
class Trial:
    op: str
    """Such as `onnx.Pad`."""
    name: str
    variant: str
    prepare: Callable
    """Gives a function that imports the model, and the runs to make of it.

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
    found = dict(_verdicts(trials, target))
    return [found[number] for number in range(len(trials))]


def _verdicts(trials, target):
    """Pairs of a trial's number and its verdict, after a `None` that says whose turn it is."""
    platform, modules, runs = Platform.cpu(), {}, {}
    for number, trial in enumerate(trials):
        yield number, None
        if (prepared := trial.prepare()) is None:
            yield number, ("absent", "")
            continue
        load, runs[number] = prepared
        try:
            modules[number] = Build(load(), target, platform).module
        except mlir_resize.ResizeError as error:
            yield number, ("refused" if _names(error, trial) else "failed", str(error))
    waiting = [list(modules)] * bool(modules)
    while waiting:
        some = waiting.pop()
        yield (None if some[1:] else some[0]), None
        try:
            compiled = _compiled({n: modules[n] for n in some}, platform)
        except mlir_resize.ResizeError as error:
            blamed = [n for n in some if re.search(rf"\btrial{n}\b", str(error))][:1] or some[::2]
            if some[1:]:
                waiting += [blamed, [n for n in some if n not in blamed]]
            else:
                yield some[0], ("failed", str(error))
            continue
        for number in some:
            yield number, None
            yield number, _judged(trials[number], compiled, f"trial{number}", runs[number])


def _compiled(modules, platform):
    """A compilation has a fixed cost of several trials, so they share one module."""
    whole = ir.Module.parse("module {}", mlir_resize.create_context())
    for number, module in modules.items():
        _move(module, whole, f"trial{number}", is_alone=len(modules) == 1)
    if len(modules) > 1:
        # Only a trial that is alone gets the second tries with other flags.
        platform = replace(platform._tuned_for(whole), tuning=())
    return Build(whole, None, platform).compile("local-sync")


def _move(module, whole, name, is_alone):
    """Among others, a trial's ops take its name as their place, so that a failure blames it."""
    copy, symbols = (
        ir.Module.parse(bytecode(module), whole.context),
        ir.SymbolTable(whole.operation),
    )
    with whole.context:
        for op in () if is_alone else ops_in(copy.operation):
            op.location = ir.Location.name(name)
        for op in list(copy.body):
            if op.operation.name == "func.func" and "sym_visibility" not in op.attributes:
                ir.SymbolTable.set_symbol_name(op.operation, name)
            if op.attributes["sym_name"].value not in symbols:
                whole.body.append(op)
                symbols = ir.SymbolTable(whole.operation)


def _judged(trial, compiled, name, runs):
    for number, run in enumerate(filter(None, runs)):
        try:
            got = compiled.bind(*run.inputs, function=name).results()
        except mlir_resize.ResizeError as error:
            is_named = _names(error, trial)
            # Export may have set conditions on the lengths, which only the example has to meet.
            is_unfit = number and re.search("exported only for|input \\d+ must be", str(error))
            if is_unfit or (is_named and run.expected is None):
                continue
            return "refused" if is_named else "failed", f"{run.name}: {error}"
        if problem := run.problem_with(got if isinstance(got, tuple) else [got], trial.printed_to):
            return "wrong", problem
    return "right", ""


def _names(error, trial):
    """PyTorch may have decomposed the op, and its tracing fixes a length in one that it omits."""
    text, (dialect, _, op) = str(error), trial.op.partition(".")
    is_named = op.lower() in text.lower() or (dialect == "aten" and "aten." in text)
    return (
        is_named or bool(re.search("export with .*fixed", text))
    ) and "mlir-resize failed" not in text


def _child(trials, target, pipe):
    # A process group lets the parent end the compiler together with this process.
    os.setpgid(0, 0)
    warnings.simplefilter("ignore")
    try:
        for message in _verdicts(trials, target):
            pipe.send(message)
    except Exception as error:
        pipe.send((None, ("crashed", f"{type(error).__name__}: {error}")))
    os._exit(0)


class _Batch:
    """Trials in one process, which reports as it goes."""

    def __init__(self, trials, target):
        fork = multiprocessing.get_context("fork")
        self.pipe, theirs = fork.Pipe(duplex=False)
        self.process = fork.Process(target=_child, args=(trials, target, theirs))
        self.process.start()
        theirs.close()
        self.open, self.current, self.heard = dict(enumerate(trials)), None, time.monotonic()
        self.fault = None

    def news(self, seconds):
        """Verdicts, until the process ends or is silent for too long, which sets `fault`."""
        try:
            while self.pipe.poll():
                (number, verdict), self.heard = self.pipe.recv(), time.monotonic()
                if verdict is None:
                    self.current = number
                elif number is None:
                    self.fault = verdict
                else:
                    yield Verdict(self.open.pop(number), *verdict)
        except EOFError:
            self.process.join()
            self.fault = self.fault or ("crashed", f"exit status {self.process.exitcode}")
        if not self.fault and time.monotonic() > self.heard + seconds:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.join()
            self.fault = "hung", "no end in the time allowed"


def verdicts(trials, target="iree-cpu", batch=BATCH, seconds=SECONDS):
    """In the order in which they end. Trials of one framework and variant are compiled together."""
    ordered, running = sorted(trials, key=lambda each: (each.op[:4], each.variant, each.op)), []
    groups = (
        list(group) for _, group in groupby(ordered, lambda each: (each.op[:4], each.variant))
    )
    waiting = [group[n : n + batch] for group in groups for n in range(0, len(group), batch)][::-1]
    while waiting or running:
        while waiting and len(running) < len(os.sched_getaffinity(0)):
            running.append(_Batch(waiting.pop(), target))
        wait([each.pipe for each in running], 1)
        for each in list(running):
            yield from each.news(seconds)
            if not each.fault:
                continue
            running.remove(each)
            if is_blamed := each.current in each.open:
                yield Verdict(each.open.pop(each.current), *each.fault)
            rest = list(each.open.values())
            waiting += filter(None, [rest] if is_blamed else [rest[::2], rest[1::2]])
