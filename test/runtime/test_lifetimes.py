"""A model, a result or the interpreter may go at any moment, and a signal may come at any.

These are races, so each program runs in a process of its own, on one core. Its workers have a lower
priority, so the caller mostly goes on before the worker that woke it has let go of anything.
"""

import os
import signal
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest

import mlir_resize
from support.arrays import random_array
from support.models import onnx_text

LAYERS = """a = Conv <pads = [1,1,1,1]> (x, u)  b = Conv <pads = [1,1,1,1]> (a, v)
    c = Conv <pads = [1,1,1,1]> (b, v)  y = Resize <mode = "linear"> (c, , s)"""
# The last Resize fails unless `length` is positive, with the convolutions in the queue by then.
MODELS = {
    "plain": f"g (float[1,3,h,w] x, int64[1] length) => (float[1,16,?,?] y) {{ {LAYERS} }}",
    "failing": f"""g (float[1,3,h,w] x, int64[1] length) => (float[1,16,?,?] y, float[?] z) {{
        {LAYERS}  z = Resize (line, , , length) }}""",
}
START = """
import contextlib, faulthandler, gc, os, pathlib, sys, threading, time, numpy as np, mlir_resize
faulthandler.dump_traceback_later(40, exit=True)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
def load(threads=8, name="plain"):
    (model := mlir_resize.load(f"{sys.argv[1]}/{name}", threads=threads)).bind(aligned(1), good)
    for task in pathlib.Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError):
            if "worker" in (task / "comm").read_text():
                os.setpriority(os.PRIO_PROCESS, int(task.name), 8)
    return model
def aligned(side):
    room = np.ones(3 * side * side + 16, "f4")
    return room[-room.ctypes.data % 64 // 4 :][: 3 * side * side].reshape(1, 3, side, side)
good, bad = np.int64([4]), np.int64([-1])
def fails(model, side=600):
    try:
        model(aligned(side), bad)
    except mlir_resize.ResizeError as error:
        return error
    raise AssertionError("it did not fail")
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    # Weights that are all equal would not stay in the module's bytes.
    weights = {x: random_array((16, n, 3, 3), "float32") for x, n in (("u", 3), ("v", 16))}
    folder = tmp_path_factory.mktemp("lifetimes")
    for name, text in MODELS.items():
        model = onnx_text(text, **weights, s=np.float32([1, 1, 2, 2]), line=np.float32([1, 2]))
        mlir_resize.compile_module(mlir_resize.import_onnx(model)).save(folder / name)
    return folder


def run(saved, program):
    # glibc then spoils what is freed, so that a late use of it crashes. That takes so long that the
    # workers would win the other races.
    environment = os.environ | ({"MALLOC_PERTURB_": "165"} if "fail" in program else {})
    command = [sys.executable, "-c", f"{START}\nif True:\n{program}", saved]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


DROPS = {
    "a model with its result": "load()(aligned(128), good)",
    "a model before its result": "y = load()(aligned(128), good); y[0].sum()",
    "a bound call": "load().bind(aligned(128), good).results()",
    "a model in a cycle": "m = load(); m.me = m, m(aligned(128), good); del m; gc.collect(0)",
    "a model after a failure": "fails(load(8, 'failing'), 200)",
    "a traceback after its model": "e = fails(load(8, 'failing'), 200); e.me = e; del e",
}


@pytest.mark.parametrize("drop", DROPS.values(), ids=DROPS)
def test_dropping_neither_hangs_nor_crashes(saved, drop):
    run(saved, f"    end = time.time() + 1.5\n    while time.time() < end: {drop}")


ENDS = {
    "a call": "y = load()(aligned(100), good)",
    "a call on two threads": "y = load(2)(aligned(100), good)",
    "a failed call": 'error = fails(model := load(8, "failing"))',
    "a call in a daemon thread": """model, x = load(), aligned(50)
    def again():
        while True: model(x, good)
    threading.Thread(target=again, daemon=True).start(); time.sleep(0.05)""",
}


@pytest.mark.parametrize("end", ENDS.values(), ids=ENDS)
def test_a_script_may_end_with(saved, end):
    for _ in range(4):
        run(saved, f"    {end}")


def test_no_worker_frees_what_python_owns(saved):
    program = """
    import torch, weakref
    freed_by, model = [], load()
    for _ in range(1500):
        weakref.finalize(x := aligned(8), lambda: freed_by.append(threading.get_ident()))
        given = [torch.from_numpy(x)]
        del x
        model(given.pop(), good)
    print(len(freed_by), set(freed_by) == {threading.get_ident()})"""
    assert run(saved, program) == "1500 True\n"


def test_failed_calls_keep_a_bounded_share_of_their_inputs(saved):
    program = """
    import weakref
    model, inputs = load(2, "failing"), []
    for _ in range(20):
        inputs.append(weakref.ref(x := aligned(1000)))
        try: model(x, bad)
        except mlir_resize.ResizeError: pass
    is_right = np.allclose(model(aligned(8), good)[0], load()(aligned(8), good))
    print(sum(each() is not None for each in inputs), is_right)"""
    kept, is_right = run(saved, program).split()
    assert (0 < int(kept) < 15, is_right) == (True, "True")


@pytest.mark.parametrize("raised", [KeyboardInterrupt, TimeoutError, ValueError])
@pytest.mark.parametrize("threads", [1, 2])
def test_what_a_signals_handler_raises_reaches_the_caller(saved, threads, raised):
    def handler(*_):
        raise raised("from the handler")

    model, inputs = (
        mlir_resize.load(saved / "plain", threads=threads),
        (np.ones((1, 3, 16, 16), "f4"), [4]),
    )
    model(*inputs)
    earlier = signal.signal(signal.SIGALRM, handler)
    try:
        for delay in np.random.default_rng(0).uniform(1e-4, 2e-3, 200):
            with pytest.raises(raised, match="from the handler"):
                signal.setitimer(signal.ITIMER_REAL, delay)
                for _ in range(5000):
                    model(inputs[0], np.int64(inputs[1]))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


@pytest.mark.parametrize("threads", [1, 2])
def test_running_out_of_memory_says_so_and_spoils_nothing(saved, threads):
    program = f"""
    import resource
    model, sides = load({threads}), np.ones((1, 3, 3000, 3000), "f4")
    model(aligned(8), good)
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    # The first limit leaves no room for the copy of the input, and the second none for the result.
    for room in (2**24, 2**29):
        resource.setrlimit(resource.RLIMIT_AS, (used + room, -1))
        try: model(sides[..., 1:], good)
        except mlir_resize.ResizeError as error: print(error)
    print(model(aligned(8), good).shape)"""
    said = "the model failed at run time: out of memory\n"
    assert run(saved, program) == f"{said}{said}(1, 16, 16, 16)\n"


def test_the_compiled_allocation_is_that_of_its_source():
    folder = files("mlir_resize.runtime")
    command = (folder / "allocation.mlir").read_text().splitlines()[2].split()[1:-2]
    made = subprocess.check_output(command, cwd=folder)
    assert made == (folder / "allocation.vmfb").read_bytes()
