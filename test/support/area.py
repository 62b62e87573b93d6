"""A call of an adaptive average pool, which is PyTorch's area resize."""

from dataclasses import dataclass

import numpy as np
import torch

from support.arrays import dtype_of, random_array, vtensor

POOLS = {
    "adaptive_avg_pool1d": 1,
    **{
        name.format(n): n
        for n in (2, 3)
        for name in (
            "adaptive_avg_pool{}d",
            "_adaptive_avg_pool{}d",
            "_adaptive_avg_pool{}d_backward",
        )
    },
}


@dataclass(frozen=True)
class AreaCase:
    op: str
    shape: tuple
    """Of the forward op's input."""
    size: tuple
    dtype: str = "float32"
    dynamic: tuple = ()

    mode, copies = "area", False

    @property
    def variant(self):
        return "_backward" * self.op.endswith("_backward")

    @property
    def out_shape(self):
        return (*self.shape[: -len(self.size)], *self.size)

    def inputs(self):
        x = random_array(self.shape, self.dtype)
        return [random_array(self.out_shape, self.dtype), x] if self.variant else [x]

    def expected(self, *inputs):
        wide = [torch.from_numpy(x.astype(np.float64)) for x in inputs]
        result = getattr(torch.ops.aten, self.op)(*wide, *[self.size] * (not self.variant))
        return result.numpy().astype(dtype_of(self.dtype))

    def function(self, name):
        kept = [d for d in self.dynamic if d < len(self.shape) - len(self.size)]
        x, y = (
            vtensor(self.shape, self.dtype, self.dynamic),
            vtensor(self.out_shape, self.dtype, kept),
        )
        call = f'%r = torch.operator "torch.aten.{self.op}"'
        if self.variant:
            return f"""func.func @{name}(%y: {y}, %x: {x}) -> {x} {{
                {call}(%y, %x) : ({y}, {x}) -> {x}  return %r : {x} }}"""
        sizes = {f"%n{d}": length for d, length in enumerate(self.size)}
        return f"""func.func @{name}(%x: {x}) -> {y} {{
            {" ".join(f"{key} = torch.constant.int {n}" for key, n in sizes.items())}
            %size = torch.prim.ListConstruct {", ".join(sizes)}
                : ({", ".join(["!torch.int"] * len(sizes))}) -> !torch.list<int>
            {call}(%x, %size) : ({x}, !torch.list<int>) -> {y}  return %r : {y} }}"""
