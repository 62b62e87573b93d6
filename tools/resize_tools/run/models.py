"""A model file of any kind: its inputs, its MLIR and the framework that can check it."""

import logging
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize import ResizeError, import_onnx, import_torch, load
from mlir_resize.compiler.interface import public_functions
from mlir_resize.importers import mlir_module
from mlir_resize.importers.foreign import failing_as, require
from mlir_resize.runtime.signature import FunctionType
from resize_tools import files
from resize_tools.run import oracles
from resize_tools.run.oracles import Oracle


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int | str, ...]
    """A dynamic length is given by its name."""
    dtype: np.dtype[Any]
    has_rank: bool = True
    """Whether the model tells the input's rank. If not, only a file can give it one."""


@dataclass(frozen=True)
class Model:
    inputs: list[Input]
    output_names: list[str]
    to_mlir: Callable[[Mapping[str, Sequence[int]]], ir.Module] | None
    """Takes the shapes to fix. A module that is compiled already has none."""
    make_oracle: Callable[[], Oracle]
    has_types: bool = True
    """Whether the model tells its types. If not, it takes what is given, and gives what comes."""
    weights: Collection[Path] = ()
    """The files of its external data."""


def load_model(path: str) -> Model:
    loaders = {".onnx": _onnx, ".pt2": _exported_program, ".mlir": _mlir, ".mlirbc": _mlir}
    loaders |= {".vmfb": _compiled}
    suffix = Path(path).suffix.lower()
    if suffix not in loaders:
        raise ResizeError(f"cannot tell the format of {path}; use one of {', '.join(loaders)}")
    if not Path(path).is_file():
        raise ResizeError(f"cannot read {path}: no such file")
    return loaders[suffix](path)


def _onnx(path: str) -> Model:
    from onnx import helper

    from mlir_resize.importers import onnx_files
    from mlir_resize.importers.onnx_inputs import declared_shape, deduced_rank, variable_inputs

    model, inputs, weights = onnx_files.load_graph(path), [], set()
    for external in onnx_files.external_tensors(model):
        weights.add(onnx_files.file_of(external, path))
        onnx_files.load_data(external, path)
    for info in variable_inputs(model.graph):
        tensor, shape = info.type.tensor_type, declared_shape(info)
        if tensor.elem_type not in helper.get_all_tensor_dtypes():
            raise ResizeError(f"input {info.name!r} must be a tensor of known type")
        if shape is None and (rank := deduced_rank(model.graph, info.name)) is not None:
            shape = [None] * rank
        # Some exporters call every dynamic length "?", which does not make them equal.
        labels = [d.dim_param if d.dim_param.strip("?-1 ") else "" for d in tensor.shape.dim]
        pairs = enumerate(zip_longest(shape or (), labels))
        lengths = tuple(
            label or f"{info.name}.{axis}" if n is None else n for axis, (n, label) in pairs
        )
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        inputs.append(Input(info.name, lengths, dtype, has_rank=shape is not None))

    names = [output.name for output in model.graph.output]
    make_oracle = partial(oracles.of_onnx, path, [each.name for each in inputs])
    return Model(inputs, names, partial(import_onnx, model), make_oracle, weights=weights)


def _exported_program(path: str) -> Model:
    torch = require("torch", "torch")
    # A PT2E program calls quantisers that PyTorch registers only when this module is imported.
    require("torch.ao.quantization.fx._decomposed", "torch")
    logging.getLogger("torch.export").setLevel(logging.ERROR)
    # PyTorch warns about its own internals.
    with warnings.catch_warnings(action="ignore"):
        with failing_as(f"cannot read {path} as an exported program"):
            program = torch.export.load(path)
        module = import_torch(program)
    nodes = {n.name: n for n in program.graph.nodes if torch.is_tensor(n.meta.get("val"))}
    (type_,) = public_functions(module).values()
    # A dynamic length is named after the first axis that has it, since PyTorch's names are s0, s1.
    symbols: dict[str, str] = {}
    inputs = []
    names = [name for name in program.graph_signature.user_inputs if name in nodes]
    for name, each in zip(names, type_.inputs, strict=True):
        shape = tuple(
            n if isinstance(n, int) else symbols.setdefault(str(n), f"{name}.{axis}")
            for axis, n in enumerate(nodes[name].meta["val"].shape)
        )
        inputs.append(Input(name, shape, each.dtype))

    outputs = [each.name for each in type_.outputs]
    return Model(inputs, outputs, lambda _: module, lambda: oracles.of_program(program))


def _mlir(path: str) -> Model:
    module = mlir_module.parse(files.read_mlir(path))
    return _of_type(next(iter(public_functions(module).values())), lambda _: module)


def _compiled(path: str) -> Model:
    if (type_ := load(path).signature) is None:
        return Model([], [], None, _no_oracle, has_types=False)
    return _of_type(type_, None)


def _of_type(type_: FunctionType, to_mlir: Callable[[Any], ir.Module] | None) -> Model:
    inputs = [
        Input(
            x.name,
            tuple(f"{x.name}.{d}" if n is None else n for d, n in enumerate(x.shape)),
            x.dtype,
        )
        for x in type_.inputs
    ]
    return Model(inputs, [each.name for each in type_.outputs], to_mlir, _no_oracle)


def _no_oracle() -> Oracle:
    raise ResizeError("--check needs a .onnx or a .pt2 model, since no other has a framework")
