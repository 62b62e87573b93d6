"""Whole networks through IREE, with our pass and without it."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch_mlir import fx

from mlir_resize import ResizeError, import_torch
from resize_tools.bench.kernels import Settings, build
from resize_tools.bench.networks import DetectorNeck, SegmentationHead, UNet
from resize_tools.bench.report import table
from resize_tools.timing import median_seconds
from resize_tools.tolerance import allowed_model_error, mismatch

_NETWORKS: dict[str, tuple[Callable[[], Any], list[tuple[int, ...]]]] = {
    "U-Net": (lambda: UNet(16), [(1, 3, 256, 256)]),
    "detector neck": (lambda: DetectorNeck(64), [(1, 64, n, n) for n in (160, 80, 40)]),
    "segmentation head": (lambda: SegmentationHead(32), [(1, 3, 512, 512)]),
}


def report(settings: Settings) -> str:
    header = ["Model", "stock IREE (ms)", "linalg (ms)", "iree-cpu (ms)", "Gain of iree-cpu"]
    return table(header, _rows(settings))


def _rows(settings: Settings) -> Iterator[list[str]]:
    for name, (make, shapes) in _NETWORKS.items():
        torch.manual_seed(0)
        network, inputs = make().eval(), [torch.randn(shape) for shape in shapes]
        arrays = [x.numpy() for x in inputs]
        with torch.no_grad():
            expected = network(*inputs)
        last = (expected[-1] if isinstance(expected, tuple) else expected).numpy()

        calls = {}
        for target in (None, "linalg", "iree-cpu"):
            module = (import_torch if target else fx.export_and_import)(network, *inputs)
            call = build(module, target, settings)[0].bind(*arrays)
            got = call.results()
            got = got[-1] if isinstance(got, tuple) else got
            if problem := mismatch(got, last, allowed_model_error(arrays, last)):
                raise ResizeError(f"{name} is wrong through {target or 'stock IREE'}: {problem}")
            calls[str(target)] = call.run
        stock, *ours = median_seconds(calls, 3 * settings.rounds).values()
        yield [name, *(f"{each * 1e3:.2f}" for each in (stock, *ours)), f"{stock / ours[-1]:.2f}×"]
