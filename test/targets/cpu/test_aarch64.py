"""Opt-in: the kernel forms on AArch64, under qemu. docs/design.md lists the packages it needs."""

import random
import re
import subprocess
import sys
import zipfile
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
import pytest

import mlir_resize
from support import blocks
from support.batch import parse
from support.forms import BYTES, check_every_form
from support.onnx_node import run_onnxruntime
from support.quantised_networks import QuantisedNetwork

pytestmark = pytest.mark.aarch64

TARGET = {"cpu": "cortex-a76", "triple": "aarch64-linux-gnu"}
ELEMENTS = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "uint8": "i8", "int8": "i8"}


@pytest.fixture(scope="module")
def runner(root):
    folder, package = root / "build" / "aarch64", "iree-base-runtime"
    options = ["--quiet", "--no-deps", "--platform=manylinux_2_28_aarch64", f"--dest={folder}"]
    wanted = f"{package}=={version(package)}"
    subprocess.run([sys.executable, "-m", "pip", "download", wanted, *options], check=True)
    zipfile.ZipFile(max(folder.glob("*.whl"))).extractall(folder)
    tool = folder / "iree" / "_runtime_libs" / "iree-run-module"
    tool.chmod(0o755)
    return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tool, "--device=local-sync"]


def test_every_form_is_right(runner, tmp_path):
    def compile_(cases):
        compiled = mlir_resize.compile_module(parse(cases), **TARGET)
        (tmp_path / "m.vmfb").write_bytes(compiled.vmfb)

        def bind(x, function):
            x.tofile(tmp_path / "x.bin")
            type_ = "x".join([*map(str, x.shape), ELEMENTS[x.dtype.name]])
            flags = [f"--function={function}", f"--input={type_}=@x.bin", "--output=@y.bin"]
            subprocess.run([*runner, "--module=m.vmfb", *flags], cwd=tmp_path, check=True)
            shape = cases[int(function.removeprefix("case"))].expected(x).shape
            result = np.fromfile(tmp_path / "y.bin", x.dtype).reshape(shape)
            return SimpleNamespace(results=lambda: result)

        return SimpleNamespace(outcomes=compiled.outcomes, bind=bind)

    check_every_form(compile_)


@pytest.mark.parametrize("case", [each for each in BYTES if each.dynamic])
def test_byte_kernels_use_widening_multiply_adds(case, tmp_path):
    flags = [f"--iree-hal-dump-executable-intermediates-to={tmp_path}"]
    (outcome,) = mlir_resize.compile_module(parse([case]), flags=flags, **TARGET).outcomes
    assert "fixed-point" in outcome.form
    assembly = "".join(path.read_text() for path in tmp_path.glob("*.s"))
    assert re.search(r"\b[su]mlal2?\s+v\d+\.4s, v\d+\.[48]h", assembly)


@pytest.mark.parametrize("seed", range(12))
def test_sdot_is_right(runner, seed, tmp_path):
    network = QuantisedNetwork(random.Random(seed), steps=[blocks.residual, blocks.inverted])
    model, x = (
        blocks.model_of([network]),
        np.random.default_rng(0).standard_normal(network.shape, "f4"),
    )
    flags = [f"--iree-hal-dump-executable-intermediates-to={tmp_path}"]
    compiled = mlir_resize.compile_module(mlir_resize.import_onnx(model), flags=flags, **TARGET)
    assert re.search(r"\bsdot\s+v", "".join(path.read_text() for path in tmp_path.glob("*.s")))
    compiled.save(tmp_path / "m.vmfb")
    np.save(tmp_path / "x.npy", x)
    expected = run_onnxruntime(model, [x])
    outputs = [f"--output=@{number}.npy" for number in range(len(expected))]
    subprocess.run(
        [*runner, "--module=m.vmfb", "--input=@x.npy", *outputs], cwd=tmp_path, check=True
    )
    for number, each in enumerate(expected):
        np.testing.assert_array_equal(np.load(tmp_path / f"{number}.npy"), each)
