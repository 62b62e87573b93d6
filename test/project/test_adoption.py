"""The project as others meet it: its examples, its docs, its wheel and its CMake package."""

import re
import shlex
import subprocess
import sys
import zipfile

import pytest
from PIL import Image

pytestmark = pytest.mark.slow


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("own_pipeline", "linalg.generic"),
        ("segmentation_decoder", "matches PyTorch at (1, 5, 96, 160)"),
        ("training_step", "['aten.upsample_bilinear2d', 'aten.upsample_bilinear2d_backward']"),
        ("frame_to_labels", "labels match PyTorch"),
        ("frame_to_boxes", "3 boxes, at [[40, 64], [200, 304], [264, 96]]"),
        ("warp_picture", "with aten.affine_grid_generator"),
        ("int8_to_tosa", "onnx.Resize: int8 phases"),
    ],
)
def test_examples(examples, name, expected, tmp_path):
    assert expected in run(sys.executable, examples / f"{name}.py", cwd=tmp_path)


def test_the_example_that_sets_us_beside_stock_torch_mlir(examples):
    output = run(sys.executable, examples / "beside_stock.py", "downsample_sizes", "antialias")
    assert "stock torch-mlir: 0 right" in output
    assert "mlir-resize: 2 right, 0 silently wrong, 0 fail" in output


def test_the_example_files_are_what_their_script_makes(examples, tmp_path):
    run(sys.executable, examples / "make_models.py", tmp_path)
    for name in ("decoder.onnx", "enlarge.onnx"):
        assert (tmp_path / name).read_bytes() == (examples / name).read_bytes()
    assert (
        Image.open(tmp_path / "rings.png").tobytes() == Image.open(examples / "rings.png").tobytes()
    )


@pytest.mark.parametrize(
    ("page", "language"),
    [
        ("README.md", "python"),
        ("README.md", "sh"),
        ("docs/api.md", "python"),
        ("docs/tools.md", "sh"),
    ],
)
def test_snippets_in_the_docs_run(root, tmp_path, page, language):
    snippets = re.findall(rf"```{language}\n(.*?)```", (root / page).read_text(), re.DOTALL)
    assert snippets
    for name in ("examples", "cmake", "CMakeLists.txt", "pyproject.toml"):
        (tmp_path / name).symlink_to(root / name)
    shell = [sys.executable] if language == "python" else ["bash", "-eo", "pipefail"]
    run(*shell, "-c", "\n".join(snippets), cwd=tmp_path)


@pytest.mark.parametrize("number", range(5))
def test_the_ir_in_the_docs_is_what_comes_out(root, number):
    page = (root / "docs/before-and-after.md").read_text()
    blocks = re.findall(r"```mlir\n(.*?)```", page, re.DOTALL)
    after = [n for n, each in enumerate(blocks) if each.startswith("// resize-opt")][number]
    before = next(each for each in blocks[after::-1] if each.startswith("func.func"))
    command, *shown = blocks[after].splitlines()
    lines = iter(run(*shlex.split(command)[1:], input=before).splitlines())
    for line in shown:
        pattern = re.sub(r"%\w+", r"%\\w+", re.escape(line.strip())).replace("…", ".*")
        assert any(re.fullmatch(pattern, each.strip()) for each in lines), line


def test_the_wheel_holds_every_package(root, tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=root)
    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    needed = {
        "mlir_resize/py.typed",
        "resize_core/tables.py",
        "resize_tools/bench/workloads/workloads.json",
    }
    assert needed <= names


def test_a_downstream_cmake_project(root, tmp_path):
    ours, prefix, theirs = (tmp_path / name for name in ("ours", "the prefix", "their build"))
    run("cmake", "-S", root, "-B", ours)
    run("cmake", "--install", ours, "--prefix", prefix)
    run("cmake", "-S", root / "test/downstream", "-B", theirs, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "Lowering" in run("cmake", "--build", theirs)
    assert "Lowering" not in run("cmake", "--build", theirs)
    assert '"tosa.resize"' in (theirs / "npu/decoder.mlir").read_text()
    assert list((theirs / "sources").glob("*.mlir"))
    assert "tensor<1x32x32x8xi8>" in (theirs / "npu/enlarge.mlir").read_text()
    module = f"--module={theirs / 'decoder.vmfb'}"
    assert "1x2x128x192xf32" in run("iree-run-module", module, "--input=1x3x32x48xf32=1")


def test_the_benchmark_checks_times_and_draws(tmp_path):
    workloads, chart = tmp_path / "mine.json", tmp_path / "chart.svg"
    workloads.write_text(
        '[{"id": "tiny", "shape": [1, 2, 8, 8], "size": [16, 16], "mode": "bilinear"}]'
    )
    output = run("resize-bench", "--workloads", workloads, "--rounds", "1", "--chart", chart)
    assert re.search(r"\| tiny( \| [\d.]+){9} \| [\d.]+×", output)
    assert "tiny" in chart.read_text()


def test_the_benchmark_takes_a_graph_from_each_exporter():
    output = run("resize-bench", "chains", "--only", "nearest-add-silu", "--rounds", "1")
    assert re.search(r"\| nearest-add-silu( \| [\d.]+){9} \| [\d.]+×", output)
