"""Four kinds of model that are shipped to NPUs, with random weights, and their quantised files."""

from functools import partial

import torch
import torch.nn.functional as F
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.shape_inference import quant_pre_process
from torch import nn

from support.models import Function


def layer(inputs, outputs, size=1, stride=1, then=nn.ReLU, groups=1):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), then())


def enlarged(x, factor, mode="nearest"):
    return F.interpolate(x, scale_factor=float(factor), mode=mode)


def unet():
    def pair(inputs, outputs):
        return nn.Sequential(layer(inputs, outputs, 3), layer(outputs, outputs, 3))

    def level(down, deeper, up, join, x):
        x = down(x)
        return join(torch.cat([up(deeper(F.max_pool2d(x, 2))), x], 1))

    model = pair(64, 128)
    for inputs, width, size in ((32, 64, 2), (16, 32, 4), (3, 16, 2)):
        up = nn.ConvTranspose2d(2 * width, width, size, 2, size // 4)
        model = Function(level, pair(inputs, width), model, up, pair(2 * width, width))
    return nn.Sequential(model, nn.Conv2d(16, 4, 1))


def gate(*layers):
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), *layers)


def bottleneck(inputs, wide, outputs, size, stride, then=nn.ReLU, is_gated=False):
    layers = [layer(inputs, wide, then=then), layer(wide, wide, size, stride, then, wide)]
    if is_gated:
        squeeze = nn.Conv2d(wide, wide // 4, 1), nn.ReLU(), nn.Conv2d(wide // 4, wide, 1)
        layers.append(Function(lambda f, x: x * f(x), gate(*squeeze, nn.Hardsigmoid())))
    body = nn.Sequential(*layers, layer(wide, outputs, then=nn.Identity))
    return Function(lambda f, x: x + f(x), body) if (inputs, stride) == (outputs, 1) else body


def segmenter():
    """MobileNetV3 with a light atrous head."""

    def forward(early, late, narrow, weigh, fine, coarse, x):
        features = late(x := early(x))
        context = enlarged(narrow(features) * weigh(features), 2, "bilinear")
        return enlarged(fine(x) + coarse(context), 8, "bilinear")

    hard = nn.Hardswish
    early = [layer(3, 16, 3, 2, hard), bottleneck(16, 64, 24, 3, 2), bottleneck(24, 72, 24, 3, 1)]
    late = [bottleneck(40, 240, 80, 3, 2, hard), bottleneck(80, 192, 80, 3, 1, hard, True)]
    return Function(
        forward,
        nn.Sequential(*early, bottleneck(24, 72, 40, 5, 2, is_gated=True)),
        nn.Sequential(*late, layer(80, 320, then=hard)),
        layer(320, 128),
        gate(nn.Conv2d(320, 128, 1, bias=False), nn.Sigmoid()),
        nn.Conv2d(40, 8, 1),
        nn.Conv2d(128, 8, 1),
    )


def detector():
    """YOLO's backbone and the first half of its neck."""
    silu = partial(layer, then=nn.SiLU)

    def stage(inputs, outputs, has_shortcut=False):
        def forward(entry, branch, leave, x):
            kept, passed = entry(x).split(half, 1)
            third = passed + branch(passed) if has_shortcut else branch(passed)
            return leave(torch.cat([kept, passed, third], 1))

        half = outputs // 2
        branch = nn.Sequential(silu(half, half, 3), silu(half, half, 3))
        return Function(forward, silu(inputs, outputs), branch, silu(3 * half, outputs))

    def pyramid(x):
        levels = [x]
        for _ in range(3):
            levels.append(F.max_pool2d(levels[-1], 5, 1, 2))
        return torch.cat(levels, 1)

    def around(join, *deeper):
        return Function(
            lambda f, g, x: g(torch.cat([enlarged(f(x), 2), x], 1)), nn.Sequential(*deeper), join
        )

    top = silu(128, 256, 3, 2), silu(256, 128), Function(pyramid), silu(512, 256)
    neck = around(stage(192, 64), silu(64, 128, 3, 2), around(stage(384, 128), *top))
    stem = (silu(*pair, 3, 2) for pair in ((3, 16), (16, 32), (32, 64)))
    return nn.Sequential(*stem, stage(64, 64, True), neck, nn.Conv2d(64, 16, 1))


def upscaler():
    """ESPCN."""
    hidden = nn.Conv2d(3, 64, 5, 1, 2), nn.Tanh(), nn.Conv2d(64, 32, 3, 1, 1), nn.Tanh()
    return nn.Sequential(*hidden, nn.Conv2d(32, 12, 3, 1, 1), nn.PixelShuffle(2))


MODELS = {"unet": (unet, 128), "segmenter": (segmenter, 256), "detector": (detector, 256)}
MODELS["upscaler"] = upscaler, 128
"""Each model's maker, and the side of its input."""
FORMATS = {
    "int8": {"per_channel": True},
    "uint8": {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
    "qoperator": {
        "quant_format": QuantFormat.QOperator,
        "activation_type": QuantType.QUInt8,
        "per_channel": True,
    },
}


def pictures(count, side):
    """Smooth blots with some grain."""
    blots = enlarged(torch.rand(count, 3, side // 8, side // 8), 8, "bicubic")
    return (blots + torch.randn(blots.shape) / 20).clamp(0, 1)


def trained(name, side=None):
    """A model whose batch norms hold the statistics of pictures, and more such pictures."""
    torch.manual_seed(1)
    make, own = MODELS[name]
    model = make()
    torch.optim.swa_utils.update_bn([pictures(4, side or own)], model)
    return model.eval(), pictures(9, side or own).split(1)


def export(model, example, path):
    torch.onnx.export(
        model, (example,), path, input_names=["x"], external_data=False, verbose=False
    )
    quant_pre_process(path, path, skip_symbolic_shape=True)


def quantise(source, path, examples, form="int8"):
    class Examples(quantization.CalibrationDataReader):
        feeds = iter({"x": torch.as_tensor(x).numpy()} for x in examples)

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(source, path, Examples(), **FORMATS[form])


def quantised_program(model, examples):
    """The model as PT2E quantises it."""
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
    from torchao.testing.pt2e import _xnnpack_quantizer as xnnpack

    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True)
    graph = torch.export.export(model, examples[:1]).module()
    observed = prepare_pt2e(graph, xnnpack.XNNPACKQuantizer().set_global(config))
    with torch.no_grad():
        for x in examples:
            observed(x)
    return torch.export.export(convert_pt2e(observed), examples[:1])
