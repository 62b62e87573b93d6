"""DequantizeLinear → Resize → QuantizeLinear."""

from dataclasses import dataclass

import numpy as np
from onnx import helper

from support.arrays import random_array
from support.onnx_node import as_function, make_model, run_onnxruntime, tensor_info


@dataclass(frozen=True)
class QuantisedCase:
    shape: tuple
    sizes: tuple
    attributes: dict
    source: tuple = (0.05, -3)
    target: tuple = (0.05, -3)
    """Scale and zero point."""
    dtype: str = "int8"

    @property
    def copies(self):
        return self.attributes["mode"] == "nearest"

    # Every filter has to be within 1, as linear is elsewhere.
    mode = "linear"

    @property
    def model(self):
        nodes = [
            helper.make_node("DequantizeLinear", ["x", "s0", "z0"], ["a"]),
            helper.make_node("Resize", ["a", "", "", "sizes"], ["b"], **self.attributes),
            helper.make_node("QuantizeLinear", ["b", "s1", "z1"], ["y"]),
        ]
        constants = {"sizes": np.array(self.sizes)}
        for number, (scale, zero) in enumerate([self.source, self.target]):
            constants |= {
                f"s{number}": np.array(scale, "f4"),
                f"z{number}": np.array(zero, self.dtype),
            }
        x, y = (
            tensor_info(n, np.dtype(self.dtype), s)
            for n, s in [("x", self.shape), ("y", self.sizes)]
        )
        return make_model(nodes, [x], [y], constants)

    def function(self, name):
        return as_function(self.model, name)

    def inputs(self):
        return [random_array(self.shape, self.dtype)]

    def expected(self, x):
        return run_onnxruntime(self.model, [x])[0]
