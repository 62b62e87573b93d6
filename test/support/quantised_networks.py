"""Random networks in QDQ form, with extreme weights and zero points.

Scales are powers of two, so that onnxruntime's floats are exact too, ties included, and the results
have to be equal.
"""

import random

import numpy as np

from support.blocks import Network, residual

_CONVOLUTIONS = ("Conv", "ConvTranspose")
_MOVES = ("Concat", "Slice", "MaxPool", "Resize")
_INEXACT = ("Sigmoid", "Tanh", "HardSwish", "GlobalAveragePool")


class QuantisedNetwork(Network):
    TOLERANCE = 0

    def node(self, op, *inputs, shape=None, **attributes):
        if not self.nodes:
            inputs = self.quantised(inputs[0]), *inputs[1:]
        if op in _CONVOLUTIONS:
            # PT2E has the scales of a transposed convolution along its inputs.
            axis = self.rng.choice([0, 1, 1, 1]) if op == "ConvTranspose" else 0
            bias = (np.rint(x * 64) / 64 for x in inputs[2:])
            inputs = inputs[0], self.weights(inputs[1], axis), *bias
        y = super().node(op, *inputs, shape=shape, **attributes)
        if op in _CONVOLUTIONS or (op in _MOVES and self.rng.random() < 0.5):
            return y
        return self.quantised(y, is_exact=op not in _INEXACT)

    def quantised(self, x, is_exact=True):
        """An odd scale keeps a result that each runtime rounds in its own way clear of ties."""
        rng, dtype = self.rng, self.rng.choice([np.uint8, np.int8])
        scale = np.float32(2.0 ** -rng.choice([4, 5, 5, 6]))
        zero = dtype(rng.choice([0, 255, 128, *[rng.randint(60, 200)] * 6]) + np.iinfo(dtype).min)
        own = scale * np.float32(1 if is_exact else 1.0137)
        whole = super().node("QuantizeLinear", x, own, zero)
        real = super().node("DequantizeLinear", whole, scale, zero)
        self.values.remove(whole)
        if x is not self.values[0] and x in self.values:
            self.values.remove(x)
        return real

    def weights(self, reals, axis):
        rng, kind = self.rng, self.rng.choice(["signed"] * 4 + ["unsigned", "extreme", "floats"])
        scale = 2 ** np.ceil(np.log2(np.abs(reals).max() / 127))
        scales = scale * 2.0 ** self.numbers.integers(-1, 1, rng.choice([(), reals.shape[axis]]))
        levels, zeros = np.rint(reals / scale), np.zeros_like(scales)
        if kind == "floats":
            return (levels * scale).astype("f4")
        if kind == "extreme":
            levels = np.where(levels > rng.choice([0, 0, -100]), 127, -128)
        if kind == "unsigned":
            levels, zeros = levels + 128, zeros + rng.choice([0, 255, 128, 128, 121])
        dtype = np.uint8 if kind == "unsigned" else np.int8
        operands = levels.astype(dtype), np.float32(scales), np.asarray(zeros, dtype)
        made = super().node("DequantizeLinear", *operands, shape=reals.shape, axis=axis)
        self.values.remove(made)
        return made

    def activated(self, x):
        match self.rng.choice(["", "", "Relu", "silu", "HardSwish", "Tanh", "clip", "prelu"]):
            case "":
                return self.quantised(x)
            case "Relu":
                return self.node("Relu", x)
            case "clip":
                return self.node("Clip", x, np.float32(-0.5), np.float32(1.5))
            case "prelu":
                return self.node("PRelu", x, np.rint(self.floats(x[1][1], 1, 1) * 4) / 4)
            case "silu":
                return self.node("Mul", x := self.quantised(x), self.node("Sigmoid", x))
            case name:
                return self.node(name, self.quantised(x))


def two_residuals():
    return QuantisedNetwork(random.Random(3), steps=[residual, residual])
