"""Whole networks: with our passes, without `fuse`, in stock IREE and in two other runtimes."""

from torch_mlir import ir

from mlir_resize import ReorderResizeAndConvolution
from mlir_resize.partition.roots.convolution import multiplications
from mlir_resize.read.function import read_graph
from resize_tools.bench.measuring import Settings, bound, build, timed
from resize_tools.bench.peers.graphs import Subject
from resize_tools.bench.peers.runtimes import Contender, Makers
from resize_tools.bench.report import table
from resize_tools.bench.workloads import networks
from resize_tools.bench.workloads.graphs import Graph, whole

_WIDTHS = (48, 96, 192, 384)
_NETWORKS = {
    "SegFormer-B0": whole(networks.Segformer, (1, 3, 256, 256)),
    "UperNet-head": whole(
        lambda: networks.UperNetHead(_WIDTHS, 128),
        *((1, width, 48 >> n, 48 >> n) for n, width in enumerate(_WIDTHS)),
    ),
    "U-Net": whole(lambda: networks.UNet(32), (1, 3, 128, 128)),
    "YOLO-neck": whole(networks.YoloNeck, *((1, 64 << n, 80 >> n, 80 >> n) for n in range(3))),
    "upscaler": whole(networks.upscaler, (1, 3, 48, 48)),
}
_OURS, _PEER = ("iree-cpu", "fuse=false"), "onnxruntime"
_TIMED = (*_OURS, "stock IREE", _PEER, "OpenVINO")


def report(settings: Settings) -> None:
    header = ["Model", "Multiplications (millions)", *_TIMED, f"Over {_PEER}"]
    print(table(header, (_row(*each, settings) for each in settings.chosen(_NETWORKS))))


def _row(name: str, graph: Graph, settings: Settings) -> list[str]:
    subject = Subject(graph)

    def through_iree(module: ir.Module, target: str | None, **options: bool) -> Contender:
        return bound(build(module, target, settings, **options)[0], *subject.arrays)

    makers: Makers = {
        "iree-cpu": lambda: through_iree(subject.imported(), "iree-cpu"),
        "fuse=false": lambda: through_iree(subject.imported(), "iree-cpu", fuse=False),
        "stock IREE": lambda: through_iree(subject.stock(), None),
    }
    timing = timed(name, makers | subject.peers(settings.threads), _OURS, subject.problem, settings)
    before = _multiplications(module := subject.imported())
    ReorderResizeAndConvolution().run(module)
    work = f"{before / 1e6:,.0f} → {_multiplications(module) / 1e6:,.0f}"
    gain = "–" if _PEER in timing.untimed else f"{timing.gain(_OURS[:1], [_PEER]):.2f}×"
    return [name, work, *timing.cells(_TIMED), gain]


def _multiplications(module: ir.Module) -> int:
    """The multiplications in the module's convolutions and matrix products."""
    return sum(multiplications(node, unknown=0) for node in read_graph(module.operation).nodes)
