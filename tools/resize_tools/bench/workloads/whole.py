"""Whole models that are more than float convolutions: detectors' last steps, int8 and attention."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import onnx
import torch
import torch.nn.functional as F
from onnxruntime import quantization
from torch import nn

from resize_core.tables import Array
from resize_tools.bench.peers.exporters import export_onnx
from resize_tools.bench.workloads import small_models, zoo
from resize_tools.bench.workloads.small_models import Composed


@dataclass(frozen=True)
class Whole:
    model: onnx.ModelProto
    x: Array
    in_floats: onnx.ModelProto | None = None
    """The model from which a quantised one was made."""


def _exported(module: Any, x: Any, dynamic: bool = False) -> Whole:
    with torch.no_grad():
        return Whole(
            export_onnx(module.eval(), (x,), False, 17, (2, 3) * dynamic or None), x.numpy()
        )


class OnnxSuppression(torch.autograd.Function):  # type: ignore[misc]
    """This exports as NonMaxSuppression. Its result in PyTorch only shows the exporter a shape."""

    @staticmethod
    def forward(_: Any, *operands: Any) -> Any:
        return torch.zeros(2, 3, dtype=torch.int64)

    @staticmethod
    def symbolic(graph: Any, *operands: Any) -> Any:
        return graph.op("NonMaxSuppression", *operands)


def _best(boxes: Any, scores: Any) -> Any:
    values, places = scores.flatten().topk(300)
    return values, boxes[places % len(boxes)]


def _threshold(boxes: Any, scores: Any) -> Any:
    values = scores.amax(0)
    return values[values > 0.5], boxes[values > 0.5]


def _suppressed(boxes: Any, scores: Any) -> Any:
    limits = (torch.tensor([each]) for each in (20, 0.45, 0.5))
    picks = OnnxSuppression.apply(boxes[None], scores[None], *limits)
    return scores[picks[:, 1], picks[:, 2]], boxes[picks[:, 2]]


def detector(last_step: Callable[..., Any], side: int = 320, classes: int = 80) -> Whole:
    """From a camera's frame to boxes. The body is so small that the two ends count."""
    torch.manual_seed(0)
    widths = 3, 16, 32, 64
    layers = [
        *(nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise(widths)),
        nn.Conv2d(64, 4 + classes, 1),
    ]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
    rows, columns = torch.meshgrid(*[torch.arange(0.0, side, 8)] * 2, indexing="ij")
    centres = torch.stack([columns.flatten(), rows.flatten()], 1)

    def forward(*given: Any) -> Any:
        *body, head, frame = given
        x = F.interpolate(frame.permute(2, 0, 1)[None].float() / 255, (side, side), mode="bilinear")
        x = 4 * x - 2
        for layer in body:
            x = F.silu(layer(x))
        y = head(x).flatten(2)[0]
        distances = y[:4].T.sigmoid() * 64
        boxes = torch.cat([centres - distances[:, :2], centres + distances[:, 2:]], 1)
        return last_step(boxes, (y[4:] - 1.25).sigmoid())

    return _exported(
        Composed(forward, *layers), torch.randint(256, (480, 640, 3), dtype=torch.uint8)
    )


def quantised(whole: Whole, examples: list[Array] | None = None, **options: Any) -> Whole:
    """The model as onnxruntime's quantiser writes it, with a scale for each output channel."""
    model, name = whole.model, whole.model.graph.input[0].name

    class Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = iter({name: each} for each in examples or [whole.x])

        def get_next(self) -> Any:
            return next(self.feeds, None)

    if model.opset_import[0].version < 13:
        model = onnx.version_converter.convert_version(model, 13)
    with tempfile.TemporaryDirectory() as folder:
        real, levels = Path(folder) / "f32.onnx", Path(folder) / "int8.onnx"
        onnx.save(model, real)
        quantization.quant_pre_process(real, real, skip_symbolic_shape=True)
        quantization.quantize_static(real, levels, Examples(), **{"per_channel": True} | options)
        return Whole(onnx.load(levels), whole.x, onnx.load(real))


def _published(name: str) -> Whole:
    return Whole(zoo.MODELS[name].load(), zoo.MODELS[name].page())


def _published_in_int8(name: str) -> Whole:
    return quantised(_published(name), activation_type=quantization.QuantType.QUInt8)


def _small_in_int8(name: str) -> Whole:
    model, (x, *examples) = small_models.trained(name)
    exported = export_onnx(model, (x,), True, 18)
    return quantised(Whole(exported, x.numpy()), [each.numpy() for each in examples])


def transformer(name: str, output: str, side: int, dynamic: bool, **options: Any) -> Whole:
    """One of the package transformers, with random weights."""
    import transformers

    torch.manual_seed(0)
    kind = getattr(transformers, name)
    module = Composed(lambda model, x: model(x)[output], kind(kind.config_class(**options)))
    return _exported(module, torch.rand(1, 3, side, side), dynamic)


def _classifier_in_int8(name: str, **options: Any) -> Whole:
    """Its batch norms get the statistics of the picture, or else its values would fade away."""
    import transformers

    torch.manual_seed(0)
    kind, x = getattr(transformers, name), torch.rand(4, 3, 224, 224)
    model = kind(kind.config_class(num_labels=1000, **options)).train()
    for norm in (each for each in model.modules() if isinstance(each, nn.BatchNorm2d)):
        norm.momentum = 1.0
    model(x)
    whole = _exported(Composed(lambda own, x: own(x).logits, model), x[:1])
    return quantised(whole, activation_type=quantization.QuantType.QUInt8)


_RESNET_18 = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
_SEGFORMER = partial(
    transformer, "SegformerForSemanticSegmentation", "logits", dynamic=True, num_labels=19
)
_DEPTH = partial(transformer, "DepthAnythingForDepthEstimation", "predicted_depth", dynamic=True)
_SWIN = partial(
    partial(transformer, "Swin2SRForImageSuperResolution", "reconstruction", dynamic=False),
    embed_dim=60,
    depths=[6, 6],
    num_heads=[6, 6],
    upsampler="pixelshuffledirect",
)
GROUPS: dict[str, dict[str, Callable[[], Whole]]] = {
    "published": {name: partial(_published, name) for name in zoo.MODELS},
    "detectors": {
        each.__name__.strip("_"): partial(detector, each)
        for each in (_best, _threshold, _suppressed)
    },
    "int8": {
        **{f"{name}-int8": partial(_published_in_int8, name) for name in ("yolov8n", "picodet")},
        **{f"{name}-int8": partial(_small_in_int8, name) for name in ("unet", "segmenter")},
    },
    "classifiers": {
        "resnet-18-int8": partial(
            _classifier_in_int8, "ResNetForImageClassification", **_RESNET_18
        ),
        "mobilenet-v2-int8": partial(
            _classifier_in_int8, "MobileNetV2ForImageClassification", tf_padding=False
        ),
    },
    "attention": {
        **{f"segformer-b0-{side}": partial(_SEGFORMER, side) for side in (384, 512)},
        **{f"depth-anything-s-{side}": partial(_DEPTH, side) for side in (252, 364)},
        **{f"swin2sr-light-{side}": partial(_SWIN, side) for side in (64, 96)},
    },
}
