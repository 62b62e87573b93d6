"""Measures one workload: our two CPU lowerings, the peers and the memory floor."""

from collections.abc import Callable
from functools import partial

from resize_core.tables import Array
from resize_tools.bench.measuring import Settings, bound, build, timed
from resize_tools.bench.peers import frameworks
from resize_tools.bench.peers.runtimes import Contender, Makers
from resize_tools.bench.report import Row, beside_peers
from resize_tools.bench.workloads.resizes import Workload
from resize_tools.tolerance import allowed_error, mismatch

OURS = ("iree-cpu", "linalg")
PEERS = ("stock IREE", "onnxruntime", "OpenVINO", "PyTorch", "OpenCV", "fast_image_resize")


def report(settings: Settings) -> None:
    beside_peers((_row(each, settings) for each in settings.resizes()), (*OURS, *PEERS), settings)


def _row(work: Workload, settings: Settings) -> Row:
    x = work.make_input()
    tuned, compile_seconds = build(frameworks.mlir_module(work, x), "iree-cpu", settings)

    def through_iree(target: str | None) -> Contender:
        return bound(build(frameworks.mlir_module(work, x), target, settings)[0], x)

    makers: Makers = {
        "iree-cpu": partial(bound, tuned, x),
        "linalg": partial(through_iree, "linalg"),
        "stock IREE": partial(through_iree, None),
        "onnxruntime": partial(frameworks.ort, work, x, settings.threads),
        "OpenVINO": partial(frameworks.openvino, work, x, settings.threads),
        "fast_image_resize": partial(frameworks.fast_image_resize, work, x, settings.threads),
        "PyTorch": partial(frameworks.pytorch, work, x),
        "OpenCV": partial(frameworks.opencv, work, x),
    }
    moved = x, frameworks.reference(work, x)
    timing = timed(work.id, makers, OURS, judge(work, x), settings, moved=moved)
    form = tuned.outcomes[0].form or ""
    return Row(work.id, work.group, form, f"{compile_seconds:.1f}", timing, OURS[:1], PEERS)


def judge(work: Workload, x: Array) -> Callable[[Array], str | None]:
    """Says what is wrong with a result. ONNX and PyTorch break ties differently; either will do."""
    expected, pytorchs = frameworks.reference(work, x), frameworks.pytorch(work, x).result()
    copies = work.mode == "nearest" and not work.backward
    allowed = allowed_error("copy" if copies else work.mode, x, expected, work.backward)
    return lambda got: mismatch(got, pytorchs, allowed) and mismatch(got, expected, allowed)
