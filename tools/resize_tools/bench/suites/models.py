"""Whole networks: with our passes, without `fuse`, in stock IREE and in two other runtimes."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from torch_mlir import ir

from mlir_resize import ReorderResizeAndConvolution, import_torch
from mlir_resize.torch_ir.types import TensorType, family, op_name
from mlir_resize.torch_ir.upstream import ops_in
from resize_tools.bench.measuring import Settings, bound, build, timed
from resize_tools.bench.peers import runtimes
from resize_tools.bench.peers.exporters import export_onnx
from resize_tools.bench.peers.runtimes import Contender
from resize_tools.bench.report import table, times
from resize_tools.bench.suites.chains import problem_with, stock
from resize_tools.bench.workloads import networks
from resize_tools.bench.workloads.resizes import allocate

_WIDTHS = (48, 96, 192, 384)
NETWORKS: dict[str, tuple[Callable[[], Any], list[tuple[int, ...]]]] = {
    "SegFormer-B0": (networks.Segformer, [(1, 3, 256, 256)]),
    "UperNet-head": (
        lambda: networks.UperNetHead(_WIDTHS, 128),
        [(1, width, 48 >> n, 48 >> n) for n, width in enumerate(_WIDTHS)],
    ),
    "U-Net": (lambda: networks.UNet(32), [(1, 3, 128, 128)]),
    "YOLO-neck": (networks.YoloNeck, [(1, 64 << n, 80 >> n, 80 >> n) for n in range(3)]),
    "upscaler": (networks.upscaler, [(1, 3, 48, 48)]),
}
_OURS = ("iree-cpu", "fuse=false")
_TIMED = (*_OURS, "stock IREE", "onnxruntime", "OpenVINO")


def report(settings: Settings, names: Collection[str] = NETWORKS) -> str:
    header = ["Model", "Multiplications (millions)", *_TIMED, "Over onnxruntime"]
    return table(header, (_row(name, settings) for name in names))


def _row(name: str, settings: Settings) -> list[str]:
    torch.manual_seed(0)
    make, shapes = NETWORKS[name]
    network, inputs = make().eval(), tuple(torch.randn(shape) for shape in shapes)
    arrays, program = [x.numpy() for x in inputs], torch.export.export(network, inputs)
    with torch.no_grad():
        expected = network(*inputs).numpy()

    def through_iree(module: ir.Module, target: str | None, **options: Any) -> Contender:
        return bound(build(module, target, settings, **options)[0], *arrays)

    model, y = export_onnx(network, inputs, True, 21), allocate(expected.shape, expected.dtype)
    makers: dict[str, Callable[[], Contender]] = {
        "iree-cpu": lambda: through_iree(import_torch(program), "iree-cpu"),
        "fuse=false": lambda: through_iree(import_torch(program), "iree-cpu", fuse=False),
        "stock IREE": lambda: through_iree(stock(network, inputs), None),
        "onnxruntime": lambda: runtimes.onnxruntime(model, arrays, y, settings.threads),
        "OpenVINO": lambda: runtimes.openvino(model, arrays, settings.threads),
    }
    judge = partial(problem_with, expected=expected, inputs=arrays)
    seconds, untimed = timed(name, makers, _OURS, judge, settings)

    module = import_torch(program)
    before = _multiplications(module)
    ReorderResizeAndConvolution().run(module)
    work = f"{before / 1e6:,.0f} → {_multiplications(module) / 1e6:,.0f}"
    gain = (
        f"{seconds['onnxruntime'] / seconds['iree-cpu']:.2f}×" if "onnxruntime" in seconds else "–"
    )
    return [name, work, *times(_TIMED, seconds, untimed), gain]


def _multiplications(module: ir.Module) -> int:
    """The multiplications in the module's convolutions and matrix products."""

    def shape(value: ir.Value) -> list[int]:
        return [length or 1 for length in TensorType.ranked(value).shape]

    total = 0
    for op in ops_in(module.operation):
        if family(op_name(op)).startswith("aten.conv"):
            total += math.prod(shape(op.result)) * math.prod(shape(op.operands[1])[1:])
        elif family(op_name(op)) in ("aten.linear", "aten.matmul", "aten.mm", "aten.bmm"):
            total += math.prod(shape(op.result)) * shape(op.operands[0])[-1]
    return total
