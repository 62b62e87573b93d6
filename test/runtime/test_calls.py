"""The life of a compiled model: calls without copies, threads, forks, pickles and files."""

import gc
import json
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.nn.functional import interpolate

import mlir_resize
from mlir_resize.compiler.platforms import Platform
from mlir_resize.runtime.device import Device
from support.arrays import random_array
from support.models import ANY_SIZE, Function, imported, onnx_text

X = random_array((1, 3, 6, 8), "float32")
BYTES = random_array((1, 3, 6, 8), "uint8")


def larger(x):
    return interpolate(x, scale_factor=2.0)


def doubled(x):
    return np.asarray(x).repeat(2, 2).repeat(2, 3)


@pytest.fixture(scope="module")
def model():
    return mlir_resize.compile_module(
        imported(Function(larger), [X], dynamic_shapes=((ANY_SIZE,),))
    )


def aligned(array):
    return torch.from_numpy(array).clone().numpy()


def test_what_is_aligned_and_dense_is_read_in_place_and_the_rest_copied_once(model, monkeypatch):
    copies, copied = [], Device.copied
    monkeypatch.setattr(Device, "copied", lambda self, x: (copies.append(x), copied(self, x))[1])
    shifted = aligned(np.concatenate([X[0, 0, 0, :1], X.ravel()]))[1:].reshape(X.shape)
    frozen = aligned(X)
    frozen.flags.writeable = False
    tensor = torch.from_numpy(aligned(X))
    in_place = [tensor, tensor.clone().requires_grad_(), aligned(X)]
    others = [
        shifted,
        frozen,
        X.transpose(0, 1, 3, 2),
        tensor.transpose(2, 3),
        torch.from_numpy(shifted),
    ]
    for x, count in [*((x, 0) for x in in_place), *((x, 1) for x in others)]:
        # The second call of a kind skips the checks, and takes another path.
        for _ in range(2):
            copies.clear()
            assert (model(x) == doubled(x.detach() if torch.is_tensor(x) else x)).all()
            assert len(copies) == count


def test_a_wrong_input_is_refused_after_a_right_one(model):
    model(torch.from_numpy(X))
    for wrong in (
        torch.from_numpy(X).double(),
        torch.ones(1, 4, 6, 8),
        torch.ones(X.shape, device="meta"),
    ):
        with pytest.raises(mlir_resize.ResizeError, match=r"must be|cannot take"):
            model(wrong)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.uint8, torch.bool, torch.int64])
def test_tensors_of_every_kind_of_type(dtype):
    x = (torch.rand(2, 40) * 200).to(dtype)
    compiled = mlir_resize.compile_module(
        mlir_resize.import_torch(Function(lambda x: (x.flip(1), larger(x[None].float()))), x)
    )
    for _ in range(2):
        assert (compiled(x)[0].astype("f8") == x.flip(1).double().numpy()).all()


def test_results_are_the_callers_own_and_outlive_their_model():
    weights = torch.arange(100.0)

    def forward(x):
        y = larger(x)
        return y, y.view(-1), x, weights

    compiled, x = mlir_resize.compile_module(imported(Function(forward), [X])), aligned(X)
    for call in (lambda: compiled(x), compiled.bind(x).results):  # noqa: F821
        first = call()
        for each in first[1:]:
            each[...] = 0
        later = call()
        assert (first[0] == doubled(X)).all()
        assert [
            (a == b).all() for a, b in zip((x, *later[2:]), (X, X, weights.numpy()), strict=True)
        ] == [True] * 3
    del compiled, call
    gc.collect()
    assert (first[0] == doubled(X)).all()


def test_threads_share_a_model(model):
    inputs = [torch.randn(1, 3, 40 + n % 7, 50) for n in range(400)]
    with ThreadPoolExecutor(4) as pool:
        assert all(
            (y == doubled(x)).all() for x, y in zip(inputs, pool.map(model, inputs), strict=True)
        )


def test_a_model_that_has_run_is_pickled(model):
    model(X)
    assert (pickle.loads(pickle.dumps(model))(X) == doubled(X)).all()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_runs_the_model(model):
    def child():
        with pytest.raises(mlir_resize.ResizeError, match="bound before the fork"):
            bound.run()
        assert (model(X) == doubled(X)).all()

    bound = model.bind(X)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(30)
    assert process.exitcode == 0


WITHOUT_THE_COMPILER = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "torch_mlir", "iree.compiler", "onnx", "platformdirs"]))
import mlir_resize, numpy
model = mlir_resize.load(sys.argv[1])
kept = model(numpy.full((1, 1, 2, 2), 200, "u1"))
names = [each.name for each in (*model.signature.inputs, *model.signature.outputs)]
print(json.dumps([names, str(kept.dtype), int(kept.min())]))
"""


@pytest.fixture(scope="module")
def bytes_model():
    text = "main (uint8[1,1,2,2] frame) => (uint8[1,1,4,4] larger) { larger = Resize (frame, , s) }"
    return onnx_text(text, s=np.float32([1, 1, 2, 2]))


def test_a_saved_model_loads_without_the_compiler(bytes_model, tmp_path):
    path = tmp_path / "größe.vmfb"
    mlir_resize.compile_module(mlir_resize.import_onnx(bytes_model)).save(path)
    run = subprocess.run([sys.executable, "-c", WITHOUT_THE_COMPILER, path], capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")
    assert json.loads(run.stdout) == [["frame", "larger"], "uint8", 200]
    subprocess.run(
        ["iree-run-module", f"--module={path}", "--function=main", "--input=1x1x2x2xi8=1"],
        check=True,
    )


def test_a_saved_model_knows_the_cpu_that_it_needs(bytes_model, tmp_path):
    mlir_resize.compile_module(mlir_resize.import_onnx(bytes_model), cpu="bdver2").save(
        tmp_path / "m"
    )
    with pytest.raises(
        mlir_resize.ResizeError, match=r"compiled for bdver2, but this CPU lacks .*xop"
    ):
        mlir_resize.load(tmp_path / "m")(np.zeros((1, 1, 2, 2), "u1"))


def test_a_module_that_was_saved_without_its_types(bytes_model, tmp_path):
    mlir_resize.lower(module := mlir_resize.import_onnx(bytes_model))
    (tmp_path / "m").write_bytes(Platform.cpu().compile(module))
    loaded = mlir_resize.load(tmp_path / "m")
    with pytest.warns(mlir_resize.ResizeWarning, match="taken for signed"):
        assert (loaded(np.full((1, 1, 2, 2), 200, "u1")).view("u1") == 200).all()
    with pytest.raises(mlir_resize.ResizeError, match="failed at run time"):
        loaded(X)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a module at all, but long enough to be one",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-5],
        lambda data: data[:-900] + bytes(64 * [0xCC]) + data[-836:],
    ],
    ids=["empty", "foreign", "half", "last bytes", "damaged code"],
)
def test_a_file_that_is_no_whole_module(model, tmp_path, damage):
    (tmp_path / "m.vmfb").write_bytes(damage(model.vmfb))
    with pytest.raises(mlir_resize.ResizeError, match=r"m.vmfb is no whole IREE module"):
        mlir_resize.load(tmp_path / "m.vmfb")


@pytest.mark.parametrize(
    "name", ["my$graph", "main$async", "__init", "a.b c/d", 'größe"\\', "0", "a\0b\n", "x" * 300]
)
def test_a_graph_of_any_name_loads_again(bytes_model, name, tmp_path):
    model = type(bytes_model).FromString(bytes_model.SerializeToString())
    model.graph.name = name
    mlir_resize.compile_module(mlir_resize.import_onnx(model)).save(tmp_path / "m.vmfb")
    assert (
        mlir_resize.load(tmp_path / "m.vmfb")(BYTES[:, :1, :2, :2]) == doubled(BYTES[:, :1, :2, :2])
    ).all()


@pytest.mark.filterwarnings("ignore:.*no resize")
def test_an_empty_input_that_is_reshaped_by_its_shape_says_so():
    text = """g (float[n,4,6] x) => (float[?,?] y) {
      n = Shape<end=1>(x)  s = Concat<axis=0>(n, rest)  y = Reshape(x, s) }"""
    compiled = mlir_resize.compile_module(mlir_resize.import_onnx(onnx_text(text, rest=[24])))
    with pytest.raises(mlir_resize.ResizeError, match="input's shape is 0, which a Reshape"):
        compiled(np.zeros((0, 4, 6), np.float32))
