"""Samplers with their neighbours. As in real models, positions are smooth or clustered."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from torch.nn.functional import affine_grid, grid_sample, interpolate

from resize_core.tables import Array
from resize_tools.bench.workloads.graphs import Graph

_LEVELS, _HEADS, _DEPTH, _QUERIES, _POINTS = (80, 40, 20), 8, 32, 300, 4


def _attend(values: Any, places: Any, weights: Any) -> Any:
    grids, parts = 2 * places - 1, values.split([side * side for side in _LEVELS], dim=1)
    samples = [
        grid_sample(
            part.flatten(2).transpose(1, 2).reshape(_HEADS, _DEPTH, side, side),
            grids[:, :, :, level].transpose(1, 2).flatten(0, 1),
            align_corners=False,
        )
        for level, (part, side) in enumerate(zip(parts, _LEVELS, strict=True))
    ]
    by_head = weights.transpose(1, 2).reshape(_HEADS, 1, _QUERIES, -1)
    attended = (torch.stack(samples, -2).flatten(-2) * by_head).sum(-1)
    return attended.view(1, -1, _QUERIES).transpose(1, 2).contiguous()


def _attention_inputs() -> list[Any]:
    each = 1, _QUERIES, _HEADS, len(_LEVELS), _POINTS
    values = torch.randn(1, sum(side * side for side in _LEVELS), _HEADS, _DEPTH)
    places = torch.rand(1, _QUERIES, 1, 1, 1, 2) + 0.06 * torch.randn(*each, 2)
    return [values, places, torch.rand(each) / 6]


def _pixels(height: int, width: int) -> Any:
    """Their x and y, as two channels."""
    return torch.from_numpy(np.indices((height, width), np.float32)[None, ::-1].copy())


def _flow(height: int, width: int, reach: float) -> Any:
    smooth = interpolate(torch.randn(1, 2, 5, 8), (height, width), mode="bicubic")
    return reach * smooth + torch.randn_like(smooth) / 10


def _lookup(height: int, width: int) -> Graph:
    """Each pixel reads a window of 9×9 around its match, in four planes of its own."""
    window = _pixels(9, 9).movedim(1, -1) - 4

    def look_up(matches: Any, *volumes: Any) -> Any:
        centres, windows = matches.permute(0, 2, 3, 1).reshape(-1, 1, 1, 2), []
        for level, planes in enumerate(volumes):
            axes = (centres / 2**level + window).split(1, -1)
            grid = [2 * at / (planes.shape[3 - n] - 1) - 1 for n, at in enumerate(axes)]
            found = grid_sample(planes, torch.cat(grid, -1), align_corners=True)
            windows.append(found.view(1, height, width, -1))
        return torch.cat(windows, -1).permute(0, 3, 1, 2).contiguous()

    def draw() -> list[Any]:
        volumes = [torch.randn(height * width, 1, height >> n, width >> n) for n in range(4)]
        return [_pixels(height, width) + _flow(height, width, 2), *volumes]

    return Graph(look_up, draw=draw)


def _in_opencv(function: Callable[..., Any], x: Array, *others: Any, **options: Any) -> Any:
    """A call of OpenCV. Giving it its own layout, and positions in pixels, is not timed."""
    image = np.ascontiguousarray(x[0].transpose(1, 2, 0))
    run = partial(function, image, *others, dst=np.empty_like(image), **options)
    return lambda: run().transpose(2, 0, 1)[None]


def _warp(channels: int, height: int, width: int, reach: float) -> Graph:
    radius = torch.tensor([(width - 1) / 2, (height - 1) / 2])[None, :, None, None]
    identity = _pixels(height, width) / radius - 1

    def warp(x: Any, flow: Any) -> Any:
        grid = (identity + flow / radius).permute(0, 2, 3, 1)
        return grid_sample(x, grid, padding_mode="border", align_corners=True)

    def remap(x: Array, flow: Array) -> Any:
        maps = (_pixels(height, width).numpy() + flow)[0]
        return _in_opencv(cv2.remap, x, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def draw() -> list[Any]:
        return [torch.rand(1, channels, height, width), _flow(height, width, reach)]

    return Graph(warp, draw=draw, in_opencv=remap)


def _rotation(height: int, width: int, angle: float) -> Graph:
    turn = 0.9 * np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    radius, shift = np.array([width, height]) / 2, np.array([0.02, -0.01])
    theta = np.column_stack([turn * radius / radius[:, None], shift]).astype(np.float32)
    in_pixels = np.column_stack([turn, (shift + 1) * radius - 0.5 - turn @ (radius - 0.5)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return Graph(
        lambda x, theta: grid_sample(x, affine_grid(theta, x.shape, False), align_corners=False),
        draw=lambda: [torch.rand(1, 3, height, width), torch.from_numpy(theta[None])],
        in_opencv=lambda x, _: _in_opencv(
            cv2.warpAffine, x, in_pixels, (width, height), flags=flags
        ),
    )


_BOX_HEAD = """<ir_version: 9, opset_import: ["": 16]>
main (float[1,256,100,152] x, float[300,4] boxes, int64[300] images) => (float[300,256,7,7] y) {
  y = RoiAlign <output_height = 7, output_width = 7, sampling_ratio = 2, spatial_scale = 0.125>
    (x, boxes, images)
}"""


def _box_inputs() -> list[Any]:
    stretch = 2 ** ((torch.rand(300, 1) - 0.5) * torch.tensor([1, -1]))
    sizes = torch.empty(300, 1).uniform_(112, 224) * stretch
    starts = torch.rand(300, 2) * (torch.tensor([1216, 800]) - sizes)
    boxes = torch.cat([starts, starts + sizes], 1)
    return [torch.randn(1, 256, 100, 152), boxes, torch.zeros(300, dtype=torch.int64)]


SAMPLERS = {
    "detector-attention": Graph(_attend, draw=_attention_inputs),
    "flow-lookup": _lookup(46, 62),
    "frame-warp": _warp(3, 540, 960, 12),
    "feature-warp": _warp(32, 135, 240, 3),
    "rotation": _rotation(540, 960, math.radians(15)),
    "box-head": Graph(onnx.parser.parse_model(_BOX_HEAD), draw=_box_inputs),
    "point-head": Graph(
        lambda x, at: grid_sample(x, 2 * at[:, :, None] - 1, align_corners=False).squeeze(3),
        draw=lambda: [torch.randn(1, 256, 128, 128), torch.rand(1, 8192, 2)],
    ),
}
