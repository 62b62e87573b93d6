"""torchvision's ops by their schemas alone. ONNX's ops are their oracles."""

from functools import cache

import numpy as np
import torch

from support.models import expected_of, onnx_text

_NUMBERS = "stride_h stride_w pad_h pad_w dilation_h dilation_w groups offset_groups"


@cache
def _library():
    library = torch.library.Library("torchvision", "FRAGMENT")
    tensors = ", ".join(f"Tensor {name}" for name in ("input", "weight", "offset", "mask", "bias"))
    numbers = ", ".join(f"SymInt {name}" for name in _NUMBERS.split())
    library.define(f"deform_conv2d({tensors}, {numbers}, bool use_mask) -> Tensor")

    def shape(x, weight, offset, *_):
        return x.new_empty(x.shape[0], weight.shape[0], *offset.shape[2:])

    library.impl("deform_conv2d", shape, "Meta")
    library.define("nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")

    @torch.library.register_fake("torchvision::nms", lib=library)
    def _(boxes, *_):
        return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)

    return library


def nms(boxes, scores, threshold):
    _library()
    return torch.ops.torchvision.nms(boxes, scores, threshold)


def deform_conv2d(x, weight, offset, mask, bias):
    _library()
    numbers = 2, 1, 1, 0, 1, 2, 2, offset.shape[1] // 12
    return torch.ops.torchvision.deform_conv2d(
        x, weight, offset, mask, bias, *numbers, mask.ndim > 2
    )


def deformable_case(has_mask=True, offset_groups=2):
    """The inputs of `deform_conv2d`, and its result."""
    rng, taps = np.random.default_rng(0), 6 * offset_groups
    shapes = (2, 4, 7, 8), (6, 2, 3, 2), (2, 2 * taps, 4, 6), (2, taps, 4, 6), (6,)
    x, weight, offset, mask, bias = (rng.standard_normal(each, np.float32) for each in shapes)
    model = onnx_text(
        f"""g (float[2,4,7,8] x) => (float[2,6,4,6] y) {{
          y = DeformConv <strides=[2,1], pads=[1,0,1,0], dilations=[1,2], group=2,
            offset_group={offset_groups}> (x, w, o, b{", m" * has_mask})
        }}""",
        w=weight,
        o=offset,
        b=bias,
        m=mask,
    )
    mask = mask if has_mask else np.zeros((2, 1), np.float32)
    return (x, weight, offset, mask, bias), expected_of(model, [x])[0]
