"""What cannot run here still has to compile, from text as from bytecode."""

import re
import subprocess

import pytest

import mlir_resize
from mlir_resize.compiler.interface import public_functions
from mlir_resize.compiler.platforms import Platform
from support.aten import AtenCase
from support.batch import faults_of, parse

interpolate = AtenCase.of_interpolate
CASES = [
    interpolate((1, 8, 20, 20), "nearest", (40, 40)),
    interpolate((1, 8, 16, 16), "bilinear", (32, 32)),
    interpolate((1, 3, 37, 37), "bicubic", (16, 16)),
    interpolate((1, 3, 200, 300), "bilinear", (24, 24), antialias=True),
    interpolate((1, 3, 200, 300), "bicubic", (24, 24), antialias=True, dtype="uint8"),
    interpolate((1, 8, 16, 16), "bilinear", (32, 32), backward=True),
    interpolate((1, 3, 20, 30), "bilinear", (64, 64), dynamic=(0, 2, 3)),
]


@pytest.mark.parametrize(
    ("flags", "suffix", "entry"),
    [
        (
            ["--iree-hal-target-device=cuda", "--iree-cuda-target=sm_80"],
            "ptx",
            rb"\.entry (case\d)",
        ),
        (
            ["--iree-hal-target-device=vulkan", "--iree-vulkan-target=rdna3"],
            "spv",
            rb"(case\d)_dis",
        ),
    ],
    ids=["cuda", "vulkan"],
)
def test_linalg_compiles_to_gpu_code_for_every_case(flags, suffix, entry, tmp_path):
    module = parse(CASES)
    mlir_resize.lower(module, "linalg")
    Platform((*flags, f"--iree-hal-dump-executable-binaries-to={tmp_path}")).compile(module)
    code = b"".join(path.read_bytes() for path in tmp_path.glob(f"*.{suffix}"))
    assert set(re.findall(entry, code)) == {b"case%d" % number for number in range(len(CASES))}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "triple", "lanes"),
    [
        ("x86-64-v4", "x86_64-linux-gnu", 16),
        ("x86-64-v3", "x86_64-linux-gnu", 8),
        ("x86-64", "x86_64-linux-gnu", 4),
        ("cortex-a76", "aarch64-linux-gnu", 4),
    ],
)
def test_lanes_follow_the_compile_target(cpu, triple, lanes):
    assert Platform.cpu(cpu, triple).lanes == lanes
    module = parse(CASES)
    compiled = mlir_resize.compile_module(module, cpu=cpu, triple=triple)
    assert {outcome.form.startswith("kernel") for outcome in compiled.outcomes} == {True}
    assert f"vector<{lanes}xf32>" in str(module)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["iree-cpu", "linalg", "tosa"])
@pytest.mark.parametrize("encoding", [[], ["--emit-bytecode"]], ids=["text", "bytecode"])
def test_resize_opt_pipes_into_stock_iree_compile(target, encoding):
    cases = [case for case in CASES if not (case.dynamic and target == "tosa")]
    module = parse(cases)
    output = str(module).encode()
    for command in [
        ["resize-opt", f"--resize-to-{target}-pipeline", *encoding],
        ["iree-compile", "-", *Platform.cpu().flags],
    ]:
        output = subprocess.run(command, input=output, stdout=subprocess.PIPE, check=True).stdout
    assert faults_of(mlir_resize.CompiledModel(output, public_functions(module)), cases) == []
