"""Networks that a quantiser has written. `test_aarch64` has Arm's instruction."""

import random

import numpy as np
import onnx
import pytest
import torch

import mlir_resize
from mlir_resize.targets.cpu.levels import DOTS
from mlir_resize.targets.cpu.machine import AVX512
from mlir_resize.targets.cpu.network.layers.integers import IntegerProduct
from mlir_resize.targets.cpu.network.maps import Extent, Map, Piece
from resize_tools.bench.workloads import small_models
from support import blocks, int8_models
from support.batch import compile_guarded
from support.models import checked, onnx_text
from support.onnx_node import run_onnxruntime
from support.quantised_networks import QuantisedNetwork, two_residuals

pytestmark = pytest.mark.filterwarnings("ignore:the module has no resize")
RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("options", "axes"),
    [
        ({}, ()),
        ({"lanes": 4, "form": "sdot"}, (0, 2, 3)),
        pytest.param({"lanes": 16, "form": "vnni"}, (2, 3), marks=pytest.mark.slow),
        pytest.param({"lanes": 16, "form": "pmaddwd"}, (), marks=pytest.mark.slow),
    ],
)
def test_random_networks_equal_onnxruntime(options, axes):
    rng = random.Random(len(axes))
    networks = [QuantisedNetwork(rng, f"n{number}") for number in range(3)]
    problems, outcomes = blocks.problems(networks, axes, guarded=True, **options)
    assert problems == [[]] * len(networks)
    assert any(options.get("form", "network") in str(each.form) for each in outcomes)


@pytest.mark.parametrize("cpu", ["alderlake", "icelake-server"])
def test_a_cpu_with_vnni_gets_its_instruction(cpu, tmp_path):
    model, flags = (
        blocks.model_of([two_residuals()]),
        [f"--iree-hal-dump-executable-intermediates-to={tmp_path}"],
    )
    mlir_resize.compile_module(mlir_resize.import_onnx(model), cpu=cpu, flags=flags)
    assert "vpdpbusd" in "".join(path.read_text() for path in tmp_path.glob("*.s"))


@pytest.mark.parametrize(
    ("channels", "window", "options"),
    [
        (3, "strides=[2,2], pads=[1,1,1,1]", {}),
        (6, "pads=[2,0,0,1]", {"lanes": 8, "form": "sdot"}),
        (3, "strides=[1,3], pads=[1,1,1,1]", {"lanes": 4, "form": "pmaddwd"}),
    ],
)
def test_a_stem_and_a_transposed_convolution_multiply_levels(channels, window, options):
    """Half of the inputs are ties, and some pass the quantiser's range."""
    model = onnx_text(
        f"""g (float[n,{channels},h,w] x) => (float[n,16,?,?] y) {{
          q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)
          first = DequantizeLinear(v, u, none)  b = Conv<{window}>(a, first)
          r = QuantizeLinear(b, s, z)  c = DequantizeLinear(r, s, z)
          second = DequantizeLinear<axis=1>(w, each, zeros)
          d = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(c, second)
          t = QuantizeLinear(d, s, z)  e = DequantizeLinear(t, s, z)
          y = ConvTranspose<strides=[2,2]>(e, second) }}""",
        s=np.float32(2**-5),
        u=np.float32(2**-9),
        each=np.float32(2.0 ** RNG.integers(-11, -8, 16)),
        z=np.uint8(101),
        none=np.int8(0),
        zeros=np.zeros(16, "i1"),
        v=RNG.integers(-128, 128, (16, channels, 3, 3), "i1"),
        w=RNG.integers(-128, 128, (16, 16, 4, 4), "i1"),
    )
    compiled = compile_guarded(mlir_resize.import_onnx(model), "iree-cpu", guarded=True, **options)
    assert [any(dot.name in x.form for dot in DOTS) for x in compiled.outcomes] == [True] * 3
    for shape in ((1, channels, 3, 3), (2, channels, 37, 50)):
        x = np.float32(RNG.integers(-400, 400, shape) / 64)
        np.testing.assert_array_equal(compiled(x), run_onnxruntime(model, [x])[0])


@pytest.mark.quick
def test_without_a_named_cpu_the_ir_has_no_intrinsic():
    mlir_resize.lower(module := mlir_resize.import_onnx(blocks.model_of([two_residuals()])))
    assert "call_intrinsic" not in str(module) and "torch.aten.convolution" not in str(module)


@pytest.mark.quick
def test_the_panels_of_vnni_give_the_product_in_numpy():
    machine, extent = AVX512.having(["avx512vnni"], "vnni"), Extent(1, 1, 1, (1, 1))
    weights, start = RNG.integers(-128, 128, (32, 21, 1, 1)), RNG.integers(-9999, 9999, 32, "i4")
    ends = (Piece.of(Map(extent, (16, 5), depth=4)),), Map(extent, (16, 16))
    layer = IntegerProduct(
        *ends, weights=weights.astype("f4"), bias=start, gain=None, dot=machine.dots[0]
    )
    (packing, _), x = layer.pack(machine), RNG.integers(0, 256, 32)
    packing.fill(panel := np.zeros(packing.size, "f4"))
    words = panel[32:].view("i1").reshape(8, 32, 4)
    sums = panel[:32].view("i4") + np.einsum("wob,wb->o", words.astype(int), x.reshape(8, 4))
    np.testing.assert_array_equal(sums, start + weights[:, :, 0, 0] @ x[:21])


def assert_as_close(got, theirs, exact):
    assert np.abs(got - exact).mean() <= 1.15 * np.abs(theirs - exact).mean()


def assert_in_bytes(compiled):
    """Every convolution is in a network, and no quantiser ends a dispatch."""
    forms = [each.form for each in compiled.outcomes if "conv" in each.op.lower()]
    assert len(forms) > 20 and all("network" in each for each in forms)
    assert not any("uantize" in each.end for each in compiled.outcomes[:12] if each.end)


@pytest.mark.slow
@pytest.mark.parametrize("form", int8_models.FORMATS)
def test_each_format_of_onnxruntimes_quantiser(form, tmp_path):
    network, (x, *examples) = small_models.trained("segmenter", 64)
    int8_models.export(network, x, tmp_path / "f32.onnx")
    int8_models.quantise(tmp_path / "f32.onnx", tmp_path / "int8.onnx", examples, form)
    compiled = mlir_resize.compile_module(mlir_resize.import_onnx(tmp_path / "int8.onnx"))
    (theirs,) = run_onnxruntime(onnx.load(tmp_path / "int8.onnx"), [x.numpy()])
    assert_as_close(compiled(x.numpy()), theirs, network(x).detach().numpy())
    assert_in_bytes(compiled)


@pytest.mark.slow
def test_a_program_of_pt2e():
    network, (x, *examples) = small_models.trained("segmenter", 64)
    program = int8_models.quantised_program(network, tuple(examples))
    compiled = mlir_resize.compile_module(mlir_resize.import_torch(program))
    with torch.no_grad():
        assert_as_close(compiled(x.numpy()), program.module()(x).numpy(), network(x).numpy())
    assert_in_bytes(compiled)


def test_ops_on_the_integers_themselves_stay_in_the_network():
    model = onnx_text(
        """g (uint8[1,16,12,12] x) => (uint8[1,16,12,12] y) {
          a = QLinearConv<pads=[1,1,1,1]>(x, s, z, w, u, none, t, z)
          b = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a)
          c = QLinearConv<pads=[1,1,1,1]>(b, t, z, w, u, none, t, z)  d = Resize(c, , twice)
          y = QLinearConv<pads=[1,1,1,1]>(d, t, z, w, u, none, t, z) }""",
        s=np.float32(2**-5),
        t=np.float32(2**-4),
        u=np.float32(2**-10),
        z=np.uint8(121),
        none=np.int8(0),
        twice=np.float32([1, 1, 2, 2]),
        w=RNG.integers(-60, 60, (16, 16, 3, 3), "i1"),
    )
    compiled = checked(model, [RNG.integers(0, 256, (1, 16, 12, 12), "u1")], "iree-cpu", 0)
    assert all("network" in each.form for each in compiled.outcomes)


QUANTISERS = {"s": np.float32(2**-4), "z": np.uint8(128), "t": np.float32(0.5)}


@pytest.mark.parametrize(
    "body",
    [
        "y = com.microsoft.QGemm<transB=1>(x, s, z, w, each, zeros, c, t, z)",
        "y = com.microsoft.QGemm<alpha=0.5>(x, s, z, w, each, zeros, c, t, z)",
        "f = com.microsoft.QGemm(x, s, z, w, s, z)  y = QuantizeLinear(f, t, z)",
        "y = QLinearMatMul(x, s, z, w, each, zeros, t, z)",
        "m = Greater(c, none)  y = com.microsoft.QLinearWhere(m, x, s, z, w, t, z, t, z)",
        *(
            f"a = Reshape(x, cube)  b = com.microsoft.QLinearSoftmax<opset={n}, axis=1>"
            "(a, s, z, fine, low)  y = Flatten(b)"
            for n in (12, 13)
        ),
    ],
)
@pytest.mark.parametrize("opset", [12, 13])
def test_the_other_ops_of_a_qoperator_file(body, opset):
    body = body if opset > 12 else body.replace("each, zeros", "s, z")
    constants = {"each": np.float32(2.0 ** RNG.integers(-7, -4, 8)), "zeros": np.full(8, 128, "u1")}
    constants |= {"w": RNG.integers(0, 256, (8, 8), "u1"), "c": RNG.integers(-999, 999, 8, "i4")}
    constants |= {
        "cube": [8, 2, 4],
        "fine": np.float32(1 / 256),
        "low": np.uint8(0),
        "none": np.int32(0),
    }
    model = onnx_text(
        f"g (uint8[8,8] x) => (uint8[8,8] y) {{ {body} }}", opset, **constants, **QUANTISERS
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    x = RNG.integers(0, 256, (8, 8), "u1")
    got = mlir_resize.compile_module(mlir_resize.import_onnx(model))(x)
    assert np.abs(got.astype(int) - run_onnxruntime(model, [x])[0]).max() <= 1
