"""What lit cannot write down: encodings, damaged files and limits."""

import resource
import subprocess
import sys

import pytest

from mlir_resize.compiler.platforms import bytecode
from support.batch import parse
from support.onnx_node import OnnxCase

CASE = OnnxCase((1, 1, 4, 4), {"mode": "linear"}, sizes=(1, 1, 7, 7))


def resize_opt(path, *flags, **options):
    command = ["resize-opt", path, "--convert-resize-to-linalg=strict", *flags]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture
def source():
    return str(parse([CASE]))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"// größer, 放大\n{text}".encode(),
    ],
    ids=["crlf", "bom", "non-ascii"],
)
def test_a_file_as_editors_save_it(tmp_path, source, saved):
    clean, other = tmp_path / "clean.mlir", tmp_path / "my models" / "größe 1.mlir"
    other.parent.mkdir()
    clean.write_text(source)
    other.write_bytes(saved(source))
    assert "linalg.generic" in resize_opt(clean).stdout == resize_opt(other).stdout


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        (lambda text: text.encode("utf-16"), ":1:1: error: the file is UTF-16"),
        (lambda text: f"\n// größer\n{text}".encode("cp1252"), ":2:1: error: the file is neither"),
        (lambda text: text[: len(text) // 2].encode(), ": error: "),
        (lambda _: bytecode(parse([CASE]))[:-40], ": error: "),
    ],
    ids=["utf-16", "cp1252", "truncated", "truncated bytecode"],
)
def test_a_damaged_file_is_named_and_the_output_survives(tmp_path, source, damaged, message):
    path, output = tmp_path / "in.mlir", tmp_path / "out.mlir"
    path.write_bytes(damaged(source))
    output.write_text("precious")
    run = resize_opt(path, "-o", output)
    assert run.returncode == 1
    assert run.stderr.startswith(str(path))
    assert message in run.stderr
    assert output.read_text() == "precious"


@pytest.mark.parametrize("operand", [{"sizes": (2**40,)}, {"scales": (2.0**38,)}])
def test_a_huge_length_is_refused_before_anything_is_allocated(operand):
    source = OnnxCase((4,), {"mode": "cubic"}, **operand).function("main")
    run = resize_opt(
        "-", input=source, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30,) * 2)
    )
    assert run.returncode == 1
    assert "must be at most the limit of 33554432" in run.stderr


def test_it_imports_no_framework(source):
    command = [sys.executable, "-X", "importtime", "-c", "import resize_tools.opt.main"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "onnx", "onnxruntime", "ml_dtypes", "iree"}
