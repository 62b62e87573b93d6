"""The tools as processes: broken streams, interrupts, foreign CPUs and memory."""

import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest

import mlir_resize
from mlir_resize.importers.mlir_module import parse as parse_mlir
from resize_tools.files import print_mlir
from support.batch import compile_cases, parse
from support.models import onnx_text
from support.onnx_node import OnnxCase

CASE = OnnxCase((1, 1, 4, 4), {"mode": "linear"}, sizes=(1, 1, 7, 7), dtype="uint8")


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "in.mlir").write_text(str(parse([CASE])))
    onnx.save(CASE.model, tmp_path / "in.onnx")
    return lambda line: subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("resize-opt in.mlir > /dev/full", "No space left"),
        ("resize-opt in.mlir >&-", "cannot write the output"),
        ("resize-opt <&-", "cannot read -"),
        ("resize-run in.onnx > /dev/full", "No space left"),
    ],
)
def test_a_broken_stream_gets_one_line(shell, line, message):
    run = shell(line)
    (complaint,) = run.stderr.decode().splitlines()
    assert run.returncode == 1
    assert message in complaint


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_an_array_on_stdout_is_clean(shell, tmp_path, name):
    shell(f"resize-run in.onnx -o {name} > y.npy").check_returncode()
    assert (tmp_path / "y.npy").stat().st_size == 128 + 49
    assert np.load(tmp_path / "y.npy").shape == CASE.sizes


@pytest.mark.parametrize("tool", ["resize-opt", "resize-bench"])
def test_an_interrupt_during_start_up(tool):
    process = subprocess.Popen([tool], stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    # NumPy is among the first things that a tool loads.
    while "numpy" not in open(f"/proc/{process.pid}/maps").read():  # noqa: SIM115
        time.sleep(0.002)
    process.send_signal(signal.SIGINT)
    assert (process.wait(), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cpu": "bdver2"}, "this CPU lacks .*xop"),
        ({"cpu": "cortex-a76", "triple": "aarch64-linux-gnu"}, "cannot run here"),
    ],
)
def test_code_for_another_cpu_is_not_run(options, message):
    with pytest.raises(mlir_resize.ResizeError, match=message):
        compile_cases([CASE], "iree-cpu", **options)(*CASE.inputs())


@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
def test_a_saved_uint8_module_keeps_its_sign(target):
    module = parse([CASE])
    mlir_resize.lower(module, target)
    result = mlir_resize.compile_module(parse_mlir(print_mlir(module)))(
        np.full(CASE.shape, 200, "u1")
    )
    assert result.dtype == np.uint8
    assert (result == 200).all()


MANY_SIZES = """
import resource, sys, numpy as np, mlir_resize
model = mlir_resize.compile_module(mlir_resize.import_onnx(sys.argv[1]))
peaks = []
for height in range(700, 740):
    model(np.ones((1, 3, height, 1200), "f4"))
    peaks.append(int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize())
print(max(peaks) - peaks[0])
"""


def test_the_buffer_cache_has_a_cap(tmp_path):
    case = OnnxCase((1, 3, 2, 2), scales=(1, 1, 0.5, 0.5), dynamic=(2, 3))
    onnx.save(case.model, tmp_path / "in.onnx")
    command = [sys.executable, "-c", MANY_SIZES, tmp_path / "in.onnx"]
    assert int(subprocess.check_output(command)) < 200 * 2**20


def test_a_repeated_call_allocates_nothing_even_after_many_sizes():
    case = OnnxCase((500, 500), scales=(2, 2), dynamic=(0,))
    model = compile_cases([case], "iree-cpu")
    for height in range(1, 200):
        model(np.ones((height, 500), "f4"))
    call, totals = model.bind(*case.inputs()), []
    for _ in range(3):
        call.run()
        totals.append(model._session.device.allocator.statistics["device_bytes_allocated"])
    assert 0 < totals[0] == totals[2]


LARGE = """
import resource, sys, numpy as np, mlir_resize
module = mlir_resize.import_onnx(sys.argv[1])
model = mlir_resize.compile_module(module, threads=int(sys.argv[2]))
call = model.bind(np.ones((1, 1, 1500, 1500), "f4"))
for _ in range(4):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    call.run()
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("threads", "result"), [(1, "y"), (2, "y"), (2, "large")])
def test_a_large_model_touches_no_fresh_pages_after_its_first_calls(tmp_path, threads, result):
    """The tensor behind the first resize has 144 MB, or 35,000 pages."""
    model = onnx_text(
        f"""main (float[1, 1, 1500, 1500] x) => (float[1, 1, ?, ?] {result}) {{
            large = Resize <mode = "linear"> (x, , up)
            y = Resize <mode = "linear"> (large, , down)
        }}""",
        up=np.float32([1, 1, 4, 4]),
        down=np.float32([1, 1, 0.25, 0.25]),
    )
    onnx.save(model, tmp_path / "in.onnx")
    command = [sys.executable, "-c", LARGE, tmp_path / "in.onnx", str(threads)]
    assert int(subprocess.check_output(command)) < 500
