"""One op of the reader's table beside a nearest resize, with operands drawn by their names.

Nearest is exact, so even a comparison or a NaN has one right answer. A new row of the table is
drawn with no change here, unless it has a parameter of a new name.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
import onnx
import torch
from ml_dtypes import finfo
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph
from torch.nn.functional import interpolate

import mlir_resize
from mlir_resize.importers.torch_graphs import fx_importer, respell
from mlir_resize.read import aten_ops, onnx_ops
from mlir_resize.read.table import Schema
from mlir_resize.runtime.arrays import as_array, to_torch
from resize_tools.tolerance import mismatch
from support.arrays import dtype_of, is_float
from support.onnx_node import NO_KERNEL, make_model, run_onnxruntime, tensor_info
from support.spellings import OnnxWriter

PLAIN_SCALARS = (2, 0.5, -1.5, 3)
SCALARS = (*PLAIN_SCALARS, 0, 1, -1, 255, 300, 65535, 2**31, -(2**31) - 1, 1e-8, 1e30, math.inf)
TYPES = ("float32",) * 4 + ("float16", "float16", "bfloat16", "uint8", "int8", "int32", "bool")
TORCH_TYPES = (torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.int64, torch.bool)
LOGICAL = (".And", ".Or", ".Not", "logical_", "bitwise_")
LAYERS = ("conv", "Conv", "linear", "matmul", "MatMul", "batch_norm", "BatchNorm")
SHUFFLES = ("pixel_shuffle", "DepthToSpace")
NEVER_FUSED = (*LAYERS[2:], *SHUFFLES, "conv_transpose", "ConvTranspose")
OF_SAMPLERS = {
    name for ops in (aten_ops, onnx_ops) for name in (*ops.SAMPLERS, *ops.AROUND_SAMPLERS)
}
"""These are no neighbours of a resize. `samplers` draws them."""
MAIN = "main"
ONNX_ERRORS = (*NO_KERNEL, InvalidGraph, onnx.shape_inference.InferenceError)


def keys_of(opset):
    """The table's rows for PyTorch, or those that this opset has."""
    if opset is None:
        return [name for name in aten_ops.ROWS if name not in OF_SAMPLERS]
    listed = (name for name, rows in onnx_ops.ROWS.items() if min(rows) <= opset)
    return [name for name in listed if name not in OF_SAMPLERS]


def torch_op(key):
    namespace, name, overload = [*key.split("."), "default"][:3]
    return reduce(getattr, (namespace, name, overload), torch.ops)


@dataclass
class Probe:
    key: str
    opset: int | None
    x: np.ndarray
    arguments: dict
    """By the schema's names, with `MAIN` for the tensor that is resized."""
    comes_first: bool = False
    """The op stands before the resize."""

    def __str__(self):
        def brief(item):
            return f"{item.dtype}{list(item.shape) or item}" if hasattr(item, "shape") else item

        arguments = {name: brief(item) for name, item in self.arguments.items()}
        order = "before" if self.comes_first else "after"
        return f"{self.key} {order}, opset {self.opset}, {brief(self.x)}, {arguments}"

    def inputs(self):
        return [self.x]

    @property
    def ends_in_labels(self):
        return "softmax" in self.key.lower()


class _Drawer:
    """Makes an argument from its name. A `plain` one is sure to be fused."""

    def __init__(self, rng, key, plain):
        self.rng, self.key, self.plain = rng, key, plain
        self.numbers = np.random.default_rng(rng.getrandbits(32))
        self.is_layer = any(name in key for name in LAYERS)
        is_logical = any(name in key for name in LOGICAL) or key == "aten.where.Scalar"
        self.dtype = "bool" if is_logical else "float32"
        # A softmax in 16 bits, or of tiny scores, rounds to ties that the scores do not have.
        is_tame = plain or self.is_layer or "softmax" in key.lower()
        self.dtype = "uint8" if "bitwise" in key else self.dtype
        # Eager PyTorch takes bytes for a condition too, but export does not.
        if not is_tame and key != "aten.where.Scalar":
            self.dtype = rng.choice(TYPES)
        spatial = next((n for n in (1, 3) if "conv" in key and f"{n}d" in key), 2)
        self.small = (
            1 if "queeze" in key else 2,
            32 if self.is_layer else 4 if key.endswith(SHUFFLES) else 3,
            *(3, 4, 9)[-spatial:],
        )
        self.comes_first = not plain and rng.random() < 0.15
        self.shape = (
            self.small if self.comes_first else (*self.small[:2], *(2 * n for n in self.small[2:]))
        )
        self.scale = 1 if is_tame else rng.choice([1e-6, 1, 1, 30, 9000])

    def pick(self, *choices):
        return choices[0] if self.plain else self.rng.choice(choices)

    def tensor(self, shape, dtype=None):
        dtype = dtype or self.dtype
        if not is_float(dtype):
            return self.numbers.integers(-128, 256, shape).astype(dtype)
        # Halves make ties, which labels and rounding have rules for.
        halves = self.numbers.integers(-6, 7, shape) / 2
        values = np.where(self.numbers.random(shape) < 0.5, halves, self.numbers.normal(size=shape))
        return np.asarray(values * self.scale).astype(dtype_of(dtype))

    def input(self):
        x = self.tensor(self.small)
        # onnxruntime's ReduceMax and ReduceMin keep or drop a NaN by where it lies in a vector.
        if is_float(self.dtype) and not (self.is_layer or self.key[5:11] == "Reduce"):
            spoilt = (
                []
                if "softmax" in self.key.lower()
                else self.pick([np.nan], [], [np.nan, np.inf, -np.inf])
            )
            for special in spoilt:
                x[self.numbers.random(x.shape) < 0.05] = special
        return x

    def scalar(self):
        return self.rng.choice(PLAIN_SCALARS if self.plain else SCALARS)

    def number(self):
        """A scalar as a tensor of the input's type."""
        with np.errstate(all="ignore"):
            return np.array(self.scalar()).astype(dtype_of(self.dtype))

    def other(self):
        shape = self.pick(self.shape, (self.shape[1], 1, 1), self.shape[-1:], (), ())
        return self.tensor(shape) if shape else self.number()

    def per_channel(self):
        return self.numbers.uniform(0.5, 2, self.shape[1]).astype("f4")

    def weights(self):
        if "conv" in self.key.lower():
            sides = (self.shape[1], 4) if "transpose" in self.key.lower() else (4, self.shape[1])
            return self.tensor((*sides, *[3] * (len(self.shape) - 2)))
        return (
            self.per_channel() if "norm" in self.key.lower() else self.tensor((5, self.shape[-1]))
        )

    def pads(self, count):
        return [self.pick(1, 0, 2, -1) for _ in range(count)]

    def for_aten(self, name, type_):
        spatial, is_tensor = len(self.shape) - 2, "Tensor" in type_
        axis = 1 if "squeeze" not in self.key else 0
        makers = {
            "tensors": lambda: [MAIN, self.tensor(self.shape)],
            "condition": lambda: self.tensor(self.shape, "bool"),
            "exponent": lambda: np.array(3, "f4") if is_tensor else self.pick(2, 1, 3, 0.5),
            "dtype": lambda: (
                None if "softmax" in self.key else self.pick(*TORCH_TYPES[1:], torch.float32)
            ),
            "dim": lambda: [axis] if "List" in type_ else self.pick(axis, axis, -1),
            "dims": lambda: self.pick([0, 2, 3, 1], [1, 0, 2, 3], [0, 1, 3, 2]),
            **dict.fromkeys(("dim0", "start_dim"), lambda: 2),
            **dict.fromkeys(("dim1", "end_dim"), lambda: -1),
            **dict.fromkeys(("size", "shape"), lambda: [*self.shape[:2], -1]),
            "start": lambda: self.pick(1, None, -2),
            "end": lambda: self.pick(None, -1, 99),
            **dict.fromkeys(("step", "scale", "input_scale", "beta"), lambda: self.pick(1, 1, 2)),
            "alpha": lambda: self.rng.choice(PLAIN_SCALARS) if "elu" in self.key else self.scalar(),
            "threshold": lambda: self.pick(20, 20, 1),
            "keepdim": lambda: self.rng.random() < 0.5,
            "approximate": lambda: self.pick("tanh", "none"),
            "pad": lambda: self.pads(4),
            "mode": lambda: "constant",
            "weight": self.weights,
            "bias": lambda: self.per_channel() if "norm" in self.key else None,
            **dict.fromkeys(("running_mean", "running_var"), self.per_channel),
            **dict.fromkeys(("stride", "dilation"), lambda: [self.pick(1, 1, 2)] * spatial),
            "padding": lambda: "same" if type_ == "str" else [self.pick(1, 0, 2)] * spatial,
            "output_padding": lambda: [0] * spatial,
            "groups": lambda: 1,
            "upscale_factor": lambda: 2,
            **dict.fromkeys(("momentum", "eps"), lambda: 0.01),
        }
        if name == "other" and "matmul" in self.key:
            return self.weights().T.copy()
        if name in makers:
            return makers[name]()
        if type_ == "bool":
            return False
        if name in ("layout", "device", "pin_memory", "memory_format"):
            return torch.contiguous_format if type_ == "int" else None
        return self.other() if is_tensor else self.scalar()

    def for_onnx(self, name, opset):
        """Gives the same for an attribute and for the operand that took its place."""
        pads = self.pads(4)
        if name == "b" and self.is_layer:
            return (
                self.weights().T.copy()
                if "MatMul" in self.key
                else self.per_channel()[: 4 if "Conv" in self.key else None]
            )
        makers = {
            **dict.fromkeys(("b", "y", "data", "inputs"), self.other),
            **dict.fromkeys(("alpha", "beta"), lambda: float(self.scalar())),
            **dict.fromkeys(("min", "max", "value"), self.number),
            **dict.fromkeys(("scale", "mean", "var"), self.per_channel),
            **dict.fromkeys(("keepdims", "select_last_index"), lambda: self.rng.randint(0, 1)),
            "w": self.weights,
            "condition": lambda: self.tensor(self.shape, "bool"),
            "to": lambda: self.pick(onnx.TensorProto.FLOAT16, onnx.TensorProto.BOOL),
            "axis": lambda: 3 if "Softmax" in self.key and opset < 13 else self.pick(1, 1, 3),
            "axes": lambda: None if self.key == "onnx.Pad" else [0 if "queeze" in self.key else 1],
            "perm": lambda: self.pick([0, 2, 3, 1], [1, 0, 2, 3], [0, 1, 3, 2]),
            "shape": lambda: [*self.shape[:2], -1],
            "starts": lambda: [self.pick(1, 0, -2)],
            "ends": lambda: [self.pick(99, -1)],
            "steps": lambda: [self.pick(1, 1, 2)],
            "pads": lambda: [1] * 4 if "Conv" in self.key else [0, 0, *pads[:2], 0, 0, *pads[2:]],
            "approximate": lambda: self.pick("none", "tanh"),
            "dilations": lambda: [self.pick(1, 1, 2)] * 2,
            "blocksize": lambda: 2,
            "epsilon": lambda: 0.01,
        }
        if self.key == "onnx.Pow":
            return np.array(self.pick(2, 1, 3), dtype_of(self.dtype))
        return self.tensor(self.shape) if name == "inputs" else makers.get(name, lambda: None)()


def _aten_arguments(drawer):
    types = {each.name: str(each.type) for each in torch_op(drawer.key)._schema.arguments}
    tensors = [name for name, type_ in types.items() if type_ == "Tensor"]
    main = min(tensors, key=lambda name: name == "condition", default=None)
    return {name: MAIN if name == main else drawer.for_aten(name, t) for name, t in types.items()}


def _onnx_schema(key, opset):
    rows = onnx_ops.ROWS[key]
    return Schema.of(rows[max(since for since in rows if since <= opset)])


def _onnx_arguments(drawer, opset):
    schema = _onnx_schema(drawer.key, opset)
    main, names = (
        schema.operands[schema.operands[0] == "condition"],
        [*schema.operands, *schema.attributes],
    )
    arguments = {name: MAIN if name == main else drawer.for_onnx(name, opset) for name in names}
    return arguments | ({"more": drawer.for_onnx(main, opset)} if schema.is_variadic else {})


def probe(rng, opset, key=None, plain=False):
    """Draws until the framework itself runs it."""
    for _ in range(200):
        drawer = _Drawer(rng, key or rng.choice(keys_of(opset)), plain)
        arguments = _onnx_arguments(drawer, opset) if opset else _aten_arguments(drawer)
        drawn = Probe(drawer.key, opset, drawer.input(), arguments, drawer.comes_first)
        try:
            expected([drawn])
        except (RuntimeError, TypeError, ValueError, IndexError, *ONNX_ERRORS) as error:
            last = error
        else:
            return drawn
    raise AssertionError(f"the framework never runs {drawn}: {last}")


class TorchProbes(torch.nn.Module):
    def __init__(self, probes):
        super().__init__()
        self.probes = probes
        self.constants = [
            torch.utils._pytree.tree_map_only(np.ndarray, to_torch, each.arguments)
            for each in probes
        ]

    def forward(self, *inputs):
        return tuple(map(self.one, self.probes, self.constants, inputs))

    @staticmethod
    def one(probe, constants, x):
        def resized(x):
            # PyTorch has nearest for few types.
            is_known = x.is_floating_point() or x.dtype == torch.uint8
            return interpolate(x.contiguous() if is_known else x.float(), scale_factor=2.0).to(
                x.dtype
            )

        x, op = x if probe.comes_first else resized(x), torch_op(probe.key)
        given = torch.utils._pytree.tree_map(lambda each: x if each is MAIN else each, constants)
        keywords = {a.name: given.pop(a.name) for a in op._schema.arguments if a.kwarg_only}
        y = op(*given.values(), **keywords)
        y = y[probe.arguments["keepdim"]] if isinstance(y, tuple) else y
        y = y.argmax(probe.arguments["dim"]) if probe.ends_in_labels else y
        return resized(y) if probe.comes_first else y


def _onnx_model(probes, dynamic_axes=()):
    opset, inputs, outputs = probes[0].opset, [], []
    writer = OnnxWriter(opset)
    for number, each in enumerate(probes):
        shape = [None if axis in dynamic_axes else n for axis, n in enumerate(each.x.shape)]
        inputs.append(tensor_info(x := f"x{number}", each.x.dtype, shape))
        if each.x.dtype == bool and not each.comes_first:
            # onnxruntime resizes no bools.
            x = writer.cast(
                writer.resize(writer.cast(x, "uint8"), "nearest", [2.0, 2.0], False), "bool"
            )
        elif not each.comes_first:
            # An old softmax is of the last axis, and no kernel reduces one that it resizes.
            keeps_width = each.ends_in_labels and opset < 13
            x = writer.resize(x, "nearest", [2.0, 1.0 if keeps_width else 2.0], False)
        attributes = _onnx_schema(each.key, opset).attributes
        operands = [
            x if item is MAIN else "" if item is None else item
            for name, item in each.arguments.items()
            if name not in attributes
        ]
        options = {
            name: float(item) if isinstance(item, np.ndarray) else item
            for name, item in each.arguments.items()
            if name in attributes
        }
        y = writer.node(each.key.removeprefix("onnx."), *operands, **options)
        y = writer.node("ArgMax", y, axis=options["axis"]) if each.ends_in_labels else y
        y = writer.resize(y, "nearest", [2.0, 2.0], False) if each.comes_first else y
        outputs.append(helper.make_empty_tensor_value_info(y))
    model = make_model(writer.nodes, inputs, outputs, writer.constants, opset)
    return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)


def expected(probes):
    if probes[0].opset:
        return run_onnxruntime(_onnx_model(probes), [each.x for each in probes])
    return list(map(as_array, TorchProbes(probes)(*(to_torch(each.x) for each in probes))))


def imported(probes, dynamic_axes=(), as_written=False):
    """`import_torch` decomposes many overloads. Another importer may leave them `as_written`."""
    if probes[0].opset:
        return mlir_resize.import_onnx(_onnx_model(probes, dynamic_axes))
    examples = tuple(to_torch(each.x) for each in probes)
    shapes = [{d: torch.export.Dim.AUTO for d in dynamic_axes if d < x.ndim} for x in examples]
    program = torch.export.export(TorchProbes(probes), examples, dynamic_shapes=(tuple(shapes),))
    if not as_written:
        return mlir_resize.import_torch(program)
    respell(program.graph, program.graph_signature.user_inputs)
    importer = fx_importer()
    importer.import_frozen_program(program)
    return importer.module


def problems(probes, results):
    return list(map(_problem, probes, results, expected(probes)))


def _problem(probe, got, wanted):
    if not is_float(wanted.dtype):
        return mismatch(got, wanted, 0)
    wide = wanted.astype(np.float64)
    largest = np.abs(wide[np.isfinite(wide)]).max(initial=0)
    allowed = max(2 * float(finfo(wanted.dtype).eps), 1e-4) * largest
    return mismatch(got, wanted, max(allowed, float(finfo(wanted.dtype).tiny)))
