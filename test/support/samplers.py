"""Random graphs around a sampler. They are graphs as in `graphs`.

Coordinates are multiples of 1/64, so that every framework meets the same ties, and many of them.
"""

from functools import partial

import numpy as np

from support import graphs, layers
from support.graphs import Graph, Input

MODES, PADDINGS = ("linear", "nearest", "cubic"), ("zeros", "border", "reflection")
BOX_OPSETS = range(16, 22)
"""onnxruntime has no later RoiAlign."""


def coordinates(numbers, shape, padding, is_finite):
    """No framework defines what is not finite, so it gets what the manual says that is like."""
    kind = numbers.random(shape)
    grid = numbers.integers(-80, 81, shape) / 64
    grid = np.where(kind < 0.1, numbers.integers(-2560, 2561, shape) / 64, grid)
    tamed = grid.copy()
    for number, special in enumerate([np.nan, np.inf, -np.inf, 1e30, -3e9]):
        if padding != "reflection" if np.isfinite(special) else not is_finite:
            places = kind > 1 - 0.01 * (5 - number)
            grid[places] = special
            tamed[places] = -1 if padding == "reflection" else 40 if special > 0 else -40
    return Input(grid.astype("f4"), range(len(shape) - 1), tamed.astype("f4"))


def _grid(g, rng, mode, padding, aligned):
    """How the grid is made, of what, and the lengths of its points."""
    numbers, rank = np.random.default_rng(rng.getrandbits(32)), len(g.shape) - 2
    points = [rng.choice([1, 2, 3, 4, 9, 20, 37][: 11 - 2 * rank]) for _ in range(rank)]
    points[-1] = 700 if rank == 2 and rng.random() < 0.05 else points[-1]
    recipes = ["given", "given", "doubled", "flow", "joined"]
    # PyTorch and ONNX disagree on an affine grid with a side of one, and on its last bit.
    if mode != "nearest" and g.has(20) and min(points) > 1:
        recipes += ["affine"] * 2
    recipe, whole = rng.choice(recipes), (g.shape[0], *points, rank)
    if recipe == "affine":
        theta = numbers.uniform(-1.2, 1.2, (g.shape[0], rank, rank + 1)).astype("f4")
        return recipe, [Input(theta, (0,)), [*g.shape[:2], *points]], points
    # On an aligned side of one pixel, every finite coordinate is inside.
    draw = partial(coordinates, numbers, padding=padding, is_finite=aligned and 1 in g.shape[2:])
    if recipe == "joined":
        return recipe, [draw((*whole[:-1], 1)) for _ in points], points
    grid = draw(whole)
    if recipe == "doubled":
        return recipe, [Input((grid.array + 1) / 2, grid.open_axes, (grid.tamed + 1) / 2)], points
    if recipe == "flow":
        base = np.float32(numbers.integers(-64, 65, (1, rank, *points)) / 64)
        moves, tamed = (np.moveaxis(x, -1, 1) - base for x in (grid.array, grid.tamed))
        return recipe, [Input(moves.copy(), (0,), tamed.copy()), base], points
    return recipe, [grid], points


def grid_sample(g, rng):
    rank = len(g.shape) - 2
    mode, padding = rng.choice(["linear", *MODES[: 5 - rank]]), rng.choice(PADDINGS)
    aligned = rng.random() < 0.5
    recipe, operands, points = _grid(g, rng, mode, padding, aligned)
    gain = 1.9 if mode == "cubic" else 1
    error = g.error if mode == "nearest" else g.rounded(gain) + 4e-7 * sum(g.shape[2:]) * g.largest
    options = recipe, mode, padding, aligned
    shape = (*g.shape[:2], *points)
    g.add("grid_sample", *options, *operands, shape=shape, error=error, largest=gain * g.largest)
    if rank == 2 and points[1] <= 9 and rng.random() < 0.4:
        weights = np.random.default_rng(0).uniform(0, 1 / points[1], (shape[0], 1, *points))
        g.add("weighted_sum", Input(weights.astype("f4"), (0, 2)), shape=shape[:3])
        g.error = g.rounded()


def roi_align(g, rng):
    numbers, count = np.random.default_rng(rng.getrandbits(32)), rng.choice([1, 2, 9])
    bins, scale = [rng.choice([1, 2, 4, 7, 14]) for _ in range(2)], rng.choice([1.0, 0.25])
    # A sample jumps to zero one pixel outside, so positions have to be exact there as well.
    sizes = numbers.integers(0, 25, (count, 2)) / 8 * bins[::-1]
    corners = numbers.integers(-48, 8 * max(g.shape[2:]), (count, 2)) / 8 + 1 / 1024
    boxes = np.concatenate([corners, corners + sizes], axis=1) / scale
    options = {
        "output_height": bins[0],
        "output_width": bins[1],
        "sampling_ratio": rng.choice([0, 0, 1, 2, 3]),
        "spatial_scale": scale,
        "mode": rng.choice(["avg", "avg", "max"]),
        "coordinate_transformation_mode": rng.choice(["half_pixel", "output_half_pixel"]),
    }
    images = Input(numbers.integers(0, g.shape[0], count), (0,))
    shape, error = (count, g.shape[1], *bins), g.rounded() + 4e-7 * sum(g.shape[2:]) * g.largest
    g.add("roi_align", Input(boxes.astype("f4"), (0,)), images, options, shape=shape, error=error)


def sampled(rng, opset, has_boxes=True):
    rank = 3 if rng.random() < 0.2 and (opset is None or opset >= 20) else 2
    lengths = [rng.choice([1, 2, 3, 5, 8, 17, 40][: 11 - 2 * rank]) for _ in range(rank)]
    channels = rng.choice([1, 2, 3, 4, 8, 19, 40])
    is_last = rank == 2 and rng.random() < 0.3
    shape = (rng.randint(1, 2), *([*lengths, channels] if is_last else [channels, *lengths]))
    g = Graph(opset, shape, "float32")
    if is_last:
        g.add("transpose", (0, 3, 1, 2), shape=(shape[0], channels, *lengths))
    if rng.random() < 0.2:
        rng.choice([graphs.crop, graphs.activation])(g, rng)
    takes_boxes = has_boxes and opset in BOX_OPSETS and rank == 2 and rng.random() < 0.3
    (roi_align if takes_boxes else grid_sample)(g, rng)
    layers.neighbours(g, rng, 2)
    return g
