"""A call of an `aten.upsample_*` overload."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from support.arrays import dtype_of, random_array, vtensor

# The mode of `interpolate`, the number of resized axes, and whether it antialiases.
OPS = {
    **{f"upsample_nearest{n}d": ("nearest", n, False) for n in (1, 2, 3)},
    **{f"_upsample_nearest_exact{n}d": ("nearest-exact", n, False) for n in (1, 2, 3)},
    "upsample_linear1d": ("linear", 1, False),
    "upsample_bilinear2d": ("bilinear", 2, False),
    "upsample_trilinear3d": ("trilinear", 3, False),
    "upsample_bicubic2d": ("bicubic", 2, False),
    "_upsample_bilinear2d_aa": ("bilinear", 2, True),
    "_upsample_bicubic2d_aa": ("bicubic", 2, True),
    "_upsample_lanczos2d_aa": ("lanczos", 2, True),
}
VARIANTS = ("", ".vec", "_backward")


@dataclass(frozen=True)
class AtenCase:
    op: str
    variant: str
    shape: tuple
    """Of the forward op's input."""
    size: tuple | None = None
    scales: tuple | None = None
    align_corners: bool = False
    dtype: str = "float32"
    dynamic: tuple = ()

    @staticmethod
    def of_interpolate(shape, mode, size=None, scale_factor=None, antialias=False, **rest):
        rank = len(shape) - 2
        op = next(name for name, kind in OPS.items() if kind == (mode, rank, antialias))
        scales = scale_factor and tuple(np.broadcast_to(scale_factor, rank).tolist())
        variant = "_backward" if rest.pop("backward", False) else ".vec"
        return AtenCase(op, variant, tuple(shape), size and tuple(size), scales, **rest)

    @property
    def mode(self):
        return OPS[self.op][0]

    @property
    def copies(self):
        """The gradient of nearest is a sum, and rounds like one."""
        return self.mode.startswith("nearest") and self.variant != "_backward"

    @property
    def out_shape(self):
        scaled = zip(self.shape[2:], self.scales or (), strict=False)
        return (*self.shape[:2], *(self.size or [math.floor(n * scale) for n, scale in scaled]))

    @property
    def operand_and_result_shapes(self):
        shapes = self.shape, self.out_shape
        return shapes[::-1] if self.variant == "_backward" else shapes

    def inputs(self):
        return [random_array(self.operand_and_result_shapes[0], self.dtype)]

    def arguments(self):
        aligned = [] if self.mode.startswith("nearest") else [self.align_corners]
        if self.variant == ".vec":
            return [self.size and list(self.size), *aligned, self.scales and list(self.scales)]
        original = [list(self.shape)] if self.variant == "_backward" else []
        scales = self.scales or [None] * (len(self.shape) - 2)
        return [list(self.out_shape[2:]), *original, *aligned, *scales]

    def expected(self, x):
        # PyTorch has few kernels for other types. In these, sums are f32 and rounded once.
        wide = x if self.dtype in ("uint8", "float64") else x.astype(np.float32)
        if self.dtype == "uint8" and self.mode in ("linear", "trilinear"):
            return np.floor(self._call(x.astype(np.float32)) + 0.5).astype(np.uint8)
        return self._call(wide).astype(dtype_of(self.dtype))

    def _call(self, x):
        name = self.op + self.variant.removesuffix(".vec")
        overload = getattr(
            getattr(torch.ops.aten, name), "vec" if self.variant == ".vec" else "default"
        )
        return overload(torch.from_numpy(x), *self.arguments()).numpy()

    def function(self, name):
        operand, result = self.operand_and_result_shapes
        x = vtensor(operand, self.dtype, self.dynamic)
        y = vtensor(result, self.dtype, [d for d in self.dynamic if d < 2 or not self.size])
        lines = []

        def value(item):
            if isinstance(item, list):
                names, types = zip(*map(value, item), strict=True)
                kind = f"list<{types[-1].removeprefix('!torch.')}>"
                text = (
                    f"prim.ListConstruct {', '.join(names)} : ({', '.join(types)}) -> !torch.{kind}"
                )
            elif isinstance(item, tuple):
                axis, kind = value(item[0])[0], "int"
                text = f"aten.size.int %x, {axis} : {x}, !torch.int -> !torch.int"
            else:
                kind = "none" if item is None else type(item).__name__
                spelling = {"none": "", "float": f"{item or 0:.17e}"}.get(kind, str(item).lower())
                text = f"constant.{kind} {spelling}"
            lines.append(f"  %v{len(lines)} = torch.{text}")
            return f"%v{len(lines) - 1}", f"!torch.{kind}"

        arguments = self.arguments()
        if self.variant == "_backward":
            arguments[1] = [(d,) if d in self.dynamic else n for d, n in enumerate(self.shape)]
        names, types = zip(*map(value, arguments), strict=True)
        return "\n".join(
            [
                f"func.func @{name}(%x: {x}) -> {y} {{",
                *lines,
                f'  %y = torch.operator "torch.aten.{self.op}{self.variant}"'
                f"(%x, {', '.join(names)}) : ({x}, {', '.join(types)}) -> {y}",
                f"  return %y : {y}",
                "}",
            ]
        )


# No ratio is a whole number, and each op both enlarges and shrinks.
LENGTHS = {1: [((7,), (18,)), ((19,), (8,))], 2: [((7, 19), (18, 8))], 3: [((4, 9, 5), (7, 4, 12))]}


def overloads():
    return [
        AtenCase(op, variant, (2, 3, *lengths), size)
        for op, (_, rank, _) in OPS.items()
        for variant in VARIANTS
        for lengths, size in LENGTHS[rank]
    ]
