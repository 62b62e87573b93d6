"""Whole networks and a training step through our `torch.compile` backend, beside eager PyTorch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from mlir_resize import ResizeError
from resize_tools.bench.measuring import Settings
from resize_tools.bench.report import table
from resize_tools.bench.suites.calls import through_backend
from resize_tools.bench.workloads import networks
from resize_tools.timing import median_seconds
from resize_tools.tolerance import mismatch

_Case = tuple[Callable[[], Any], list[tuple[int, int]]]
_NETWORKS: dict[str, _Case] = {
    "SegFormer-B0": (networks.Segformer, [(256, 256), (192, 320), (384, 288)]),
    "UperNet": (networks.UperNet, [(128, 128), (192, 160), (224, 256)]),
    "Depth-Anything": (networks.DepthAnything, [(154, 154), (196, 252), (266, 210)]),
    "U-Net-training": (lambda: networks.UNet(16), [(128, 128)]),
}


def report(settings: Settings) -> None:
    rows = (row for each in settings.chosen(_NETWORKS) for row in _rows(*each, settings))
    print(table(["Model", "Size", "torch.compile", "eager", "Over eager"], rows))


def _inference(network: Any, x: Any) -> Any:
    with torch.no_grad():
        return network(x)


def _gradients(network: Any, x: Any) -> Any:
    gradients = torch.autograd.grad(network(x).square().mean(), list(network.parameters()))
    return torch.cat([each.flatten() for each in gradients])


def _rows(name: str, case: _Case, settings: Settings) -> Iterator[list[str]]:
    """One compiled function serves every size, so from the second on its lengths are symbolic."""
    torch.manual_seed(0)
    torch.compiler.reset()
    (make, sizes), step = case, _gradients if "training" in name else _inference
    network = make().eval()
    contenders = {"ours": through_backend(network, settings), "eager": network}
    for size in sizes:
        x = torch.randn(1, 3, *size)
        calls = {key: partial(step, each, x) for key, each in contenders.items()}
        got, expected = (call().numpy() for call in calls.values())
        if problem := mismatch(got, expected, 1e-4 * abs(expected).max()):
            raise ResizeError(f"{name} is wrong at {size}: {problem}")
        ours, eager = median_seconds(calls, settings.rounds).values()
        cells = f"{ours * 1e3:.1f}", f"{eager * 1e3:.1f}", f"{eager / ours:.2f}×"
        yield [name, "{}×{}".format(*size), *cells]
