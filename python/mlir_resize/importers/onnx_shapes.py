"""Gives every value of an ONNX model its type, node by node, or says which node is at fault.

What a file declares about its inner values is often stale, since tools change inputs and leave the
rest. So ONNX's inference and `onnx_lengths` come first, and a declaration fills only the gap of a
rank, or of a resize's length, which is checked at run time.
"""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, TypeProto, helper, numpy_helper, shape_inference
from torch_mlir.extras.onnx_importer import ELEM_TYPE_TO_IR_TYPE_CB

from mlir_resize.importers import onnx_values
from mlir_resize.importers.onnx_graphs import (
    attributes_of,
    branch_inlined,
    describe,
    drop_unused,
    names_read_by,
)
from mlir_resize.importers.onnx_inputs import declared_shape, input_shapes, variable_inputs
from mlir_resize.importers.onnx_lengths import KEEP_ELEMENT, RULES, Shape, within_same_padding
from mlir_resize.importers.onnx_values import (
    MAX_ELEMENTS,
    Length,
    LengthProduct,
    is_known,
    of_lengths,
)
from mlir_resize.outcome import NeedsShapes
from resize_core.tables import Array

# Before opset 22, inference counts a last window that starts in the padding. onnxruntime does not.
_POOLS, _POOLS_OPSET = ("MaxPool", "AveragePool", "LpPool"), 22
_RESIZES = ("Resize", "Upsample")
_WHOLE = (TensorProto.INT32, TensorProto.INT64)


class _Stale(Exception):
    """A declared length contradicts the graph, so that no other can be trusted."""


def inferred(model: onnx.ModelProto, shapes: Mapping[str, Sequence[int]]) -> onnx.ModelProto:
    """`shapes` fixes the dynamic lengths of the inputs that it names."""
    inputs = input_shapes(model.graph, shapes)
    declared = [declared_shape(x) or () for x in (*model.graph.value_info, *model.graph.output)]
    is_dynamic = any(None in each for each in inputs.values())
    # Lengths that are all static were inferred before somebody made the inputs dynamic.
    trusts = not is_dynamic or any(None in each for each in declared)
    try:
        return _Inference(model, inputs, trusts).typed()
    except _Stale:
        return _Inference(model, inputs, trusts=False).typed()


class _Inference:
    def __init__(
        self, model: onnx.ModelProto, inputs: Mapping[str, Sequence[int | None]], trusts: bool
    ) -> None:
        self._model, self._inputs, self._trusts = onnx.ModelProto(), inputs, trusts
        self._model.CopyFrom(model)
        self._opsets = {each.domain: each.version for each in model.opset_import}
        self._is_dynamic = any(None in each for each in inputs.values())
        self._types: dict[str, TypeProto] = {}
        self._arrays: dict[str, Array] = {}
        self._products: dict[str, LengthProduct] = {}
        """The products of dynamic lengths, by the names that they have in the types."""
        self._numbers = count()
        self._of_data = {each.name for each in variable_inputs(model.graph)}
        """The values that depend on the elements of an input, and not just on its shape."""

    def typed(self) -> onnx.ModelProto:
        for info in self._model.graph.input:
            self._define(info.name, info.type, self._inputs.get(info.name))
        self._infer_graph(self._model.graph)
        drop_unused(self._model.graph)
        return self._model

    def _define(self, name: str, type_: TypeProto, shape: Sequence[Length] | None = None) -> None:
        """Notes a value's type and any `shape`, in which `None` is a new dynamic length."""

        def spelt(length: Length) -> int | str:
            length = LengthProduct(1, (next(self._numbers),)) if length is None else length
            if isinstance(length, int):
                return length
            self._products[str(length)] = length
            return str(length)

        if shape is not None:
            lengths = list(map(spelt, shape))
            type_ = helper.make_tensor_type_proto(type_.tensor_type.elem_type, lengths)
        self._types[name] = type_
        self._arrays.pop(name, None)

    def _shape(self, type_: TypeProto | None) -> Shape | None:
        if type_ is None or not type_.tensor_type.HasField("shape"):
            return None
        return [
            d.dim_value if d.HasField("dim_value") else self._products.get(d.dim_param)
            for d in type_.tensor_type.shape.dim
        ]

    def _define_constant(self, name: str, tensor: TensorProto) -> None:
        self._define(name, helper.make_tensor_type_proto(tensor.data_type, tensor.dims))
        is_small = math.prod(tensor.dims) <= MAX_ELEMENTS and not tensor.data_location
        if is_small and (array := numpy_helper.to_array(tensor)).dtype.kind in "fiub":
            self._arrays[name] = array

    def _infer_graph(self, graph: onnx.GraphProto) -> None:
        declared = {each.name: each for each in (*graph.value_info, *graph.output)}
        outputs = {each.name for each in graph.output}
        needed = outputs.union(*map(names_read_by, graph.node))
        waiting, nodes = deque(graph.node), []
        for tensor in graph.initializer:
            self._define_constant(tensor.name, tensor)
        while waiting:
            node = waiting.popleft()
            if node.op_type == "Constant":
                self._define_constant(node.output[0], node.attribute[0].t)
            elif node.op_type == "If" and is_known(condition := self._arrays.get(node.input[0])):
                branch = branch_inlined(node, "then" if np.all(condition) else "else")
                graph.initializer.extend(branch.initializer)
                for tensor in branch.initializer:
                    self._define_constant(tensor.name, tensor)
                declared |= {each.name: each for each in branch.value_info}
                needed |= set().union(*map(names_read_by, branch.node))
                waiting.extendleft(reversed(branch.node))
                continue
            else:
                if node.op_type not in ("Shape", "Size") and self._of_data & names_read_by(node):
                    self._of_data.update(node.output)
                self._infer_node(node, declared, outputs)
                self._check_typed(node, needed)
                self._check_elements(node)
                node = self._folded(node)
            nodes.append(node)
        names = dict.fromkeys(name for node in nodes for name in node.output if name not in outputs)
        infos = [helper.make_value_info(n, self._types.get(n, TypeProto())) for n in names]
        graph.ClearField("node")
        graph.node.extend(nodes)
        graph.ClearField("value_info")
        graph.value_info.extend(infos)
        for info in (*graph.input, *graph.output):
            info.type.CopyFrom(self._types.get(info.name, info.type))

    def _infer_node(
        self, node: onnx.NodeProto, declared: Mapping[str, onnx.ValueInfoProto], outputs: set[str]
    ) -> None:
        infer = {"If": self._of_branches, "Loop": self._of_loop}.get(node.op_type, self._by_onnx)
        types = infer(node)
        for number, name in enumerate(node.output):
            if not name:
                continue
            type_, info = types.get(name, TypeProto()), declared.get(name)
            shape = self._shape(type_)
            if node.op_type in KEEP_ELEMENT:
                type_ = self._types.get(node.input[0], type_)
            if number == 0 and not node.domain:
                shape = self._by_rule(node, shape)
            if info is not None:
                type_ = type_ if type_.WhichOneof("value") else info.type
                shape = self._with_declared(node, shape, declared_shape(info), name in outputs)
            self._define(name, type_, shape if type_.tensor_type.elem_type else None)

    def _by_onnx(self, node: onnx.NodeProto, strict: bool = False) -> dict[str, TypeProto]:
        """Runs ONNX's inference on a model of this node alone."""
        model = onnx.ModelProto(ir_version=onnx.IR_VERSION, graph=onnx.GraphProto(node=[node]))
        for domain, version in self._opsets.items():
            model.opset_import.add(domain=domain, version=version if domain else self._opset(node))
        for name in names_read_by(node) & self._types.keys():
            array = self._arrays.get(name)
            # The scales of a resize are left to our own rule.
            if (
                array is None
                or not is_known(array)
                or (node.op_type in _RESIZES and _is_real(array))
            ):
                model.graph.input.add(name=name, type=self._types[name])
            else:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
        graph = shape_inference.infer_shapes(model, strict, strict).graph
        if any(attribute.HasField("g") for attribute in node.attribute):
            node.CopyFrom(graph.node[0])
        return {each.name: each.type for each in graph.value_info}

    def _opset(self, node: onnx.NodeProto) -> int:
        """onnxruntime has some ops in opsets from before the standard took them in."""
        least = max(self._opsets[""], _POOLS_OPSET if node.op_type in _POOLS else 1)
        later = range(least, onnx.defs.onnx_opset_version() + 1)
        return next((each for each in later if onnx.defs.has(node.op_type, each)), least)

    def _by_rule(self, node: onnx.NodeProto, shape: Shape | None) -> Shape | None:
        given = self._shape(self._types.get(node.input[0])) if node.input else None
        if given and shape and node.op_type == "ConvTranspose":
            return within_same_padding(node, given, shape)
        if given is None or node.op_type not in RULES:
            return shape
        ours = RULES[node.op_type](node, given, [*map(self._arrays.get, node.input), *[None] * 3])
        if ours is None or any(isinstance(each, int) and each < 0 for each in ours):
            return shape
        if shape is None or len(shape) != len(ours):
            return ours if shape is None else shape
        return [
            a if isinstance(a, int) or b is None else b for a, b in zip(shape, ours, strict=True)
        ]

    def _with_declared(
        self, node: onnx.NodeProto, shape: Shape | None, declared: Shape | Any, is_output: bool
    ) -> Shape | None:
        if declared is None:
            return shape
        # Nothing but a resize checks at run time what it is told, so no other op gets a length.
        is_checked = self._trusts and node.op_type in _RESIZES
        if shape is None:
            return list(declared) if is_checked else [None] * len(declared)
        if not self._trusts:
            return shape
        if len(shape) != len(declared):
            raise _Stale
        # Exporters round a scaled length either way, and the model's users expect its outputs.
        rounding = int(is_output and is_checked and self._has_inexact_scales(node))
        for ours, theirs in zip(shape, declared, strict=True):
            if isinstance(ours, int) and isinstance(theirs, int) and abs(ours - theirs) > rounding:
                raise _Stale
        # Only where elements decide the shape can a declaration know more than the inputs do.
        is_computed = not all(is_known(self._arrays.get(x)) for x in node.input[1:] if x)
        fills = is_checked and (is_computed or not self._is_dynamic)
        return [
            theirs if theirs is not None and (fills or isinstance(ours, int)) else ours
            for ours, theirs in zip(shape, declared, strict=True)
        ]

    def _has_inexact_scales(self, node: onnx.NodeProto) -> bool:
        arrays = [self._arrays[name] for name in node.input[1:] if name in self._arrays]
        return any(_is_real(each) and (each % 1).any() for each in arrays)

    def _of_branches(self, node: onnx.NodeProto) -> dict[str, TypeProto]:
        branches, types = [attribute.g for attribute in node.attribute], {}
        for branch in branches:
            self._infer_graph(branch)
        for name, *infos in zip(node.output, *(each.output for each in branches), strict=True):
            a, b = (self._shape(info.type) for info in infos)
            if a is not None and b is not None and len(a) != len(b):
                problem = f"the branches of {describe(node)} differ in rank"
                if self._is_dynamic and node.input[0] not in self._of_data:
                    raise NeedsShapes(
                        f"{problem}, as when a squeeze of a dynamic axis is exported; give the "
                        "input shapes, which pick the branch, or export with that axis static"
                    )
                raise ValueError(
                    f"{problem}, and only the run tells which is taken; reshape their results to "
                    "one rank"
                )
            shape = a and b and [x if x == y else None for x, y in zip(a, b, strict=True)]
            self._define(name, infos[0].type, shape)
            types[name] = self._types[name]
        return types

    def _of_loop(self, node: onnx.NodeProto) -> dict[str, TypeProto]:
        """A carried value keeps the lengths that no turn changes, and the others become dynamic."""
        body, types = attributes_of(node)["body"], {}
        counters = [
            helper.make_tensor_type_proto(each, []) for each in (_WHOLE[1], TensorProto.BOOL)
        ]
        starts = [*counters, *(self._types[name] for name in node.input[2:])]
        self._of_data.update(info.name for info in body.input)
        shapes = list(map(self._shape, starts))
        shapes[:2] = [[*(declared_shape(info) or ())] for info in body.input[:2]]
        while True:
            # Inference folds what it learns into the body, so each guess gets a copy.
            (guess := onnx.GraphProto()).CopyFrom(body)
            for info, start, shape in zip(guess.input, starts, shapes, strict=True):
                self._define(info.name, start, shape)
            self._infer_graph(guess)
            ends = [self._shape(info.type) for info in guess.output[1 : len(starts) - 1]]
            kept = [*shapes[:2], *map(_common, shapes[2:], ends)]
            if kept == shapes:
                break
            shapes = kept
        body.CopyFrom(guess)
        for number, (name, info) in enumerate(zip(node.output, body.output[1:], strict=False)):
            shape = self._shape(info.type)
            lengths = shape and [n if isinstance(n, int) else None for n in shape]
            if number >= len(node.input) - 2:
                self._define(name, info.type, [None, *(lengths or ())])
            else:
                self._define(name, info.type, shapes[number + 2])
            types[name] = self._types[name]
        return types

    def _check_typed(self, node: onnx.NodeProto, needed: set[str]) -> None:
        """torch-mlir would take a missing rank for rank 0."""
        for name in filter(None, node.output):
            type_ = self._types[name]
            kind = type_.WhichOneof("value")
            if kind and (kind != "tensor_type" or self._shape(type_) is not None):
                continue
            if name not in needed:
                self._types[name] = TypeProto()
                continue
            if node.domain or not onnx.defs.has(node.op_type):
                raise ValueError(f"{describe(node)} {_no_standard_op(node.domain)}")
            try:
                self._by_onnx(node, strict=True)
            except shape_inference.InferenceError as error:
                raise ValueError(f"{describe(node)} is invalid: {error}") from None
            advice = ", or fix the input shapes" * self._is_dynamic
            raise ValueError(
                f"{describe(node)} has a result of unknown type or rank; declare it{advice}"
            )

    def _check_elements(self, node: onnx.NodeProto) -> None:
        for name in self._types.keys() & {*node.input, *node.output}:
            element = self._types[name].tensor_type.elem_type
            if element == TensorProto.STRING or (
                element and element not in ELEM_TYPE_TO_IR_TYPE_CB
            ):
                kind = TensorProto.DataType.Name(element)
                raise ValueError(
                    f"{describe(node)} works on {kind}, which torch-mlir does not have"
                )

    def _folded(self, node: onnx.NodeProto) -> onnx.NodeProto:
        """Notes what is known of the result's elements. If all are, the node becomes a constant."""
        name = node.output[0] if len(node.output) == 1 else ""
        shape = self._shape(type_ := self._types.get(name))
        if type_ is None or shape is None or not all(isinstance(each, int) for each in shape):
            return node
        element, lengths = type_.tensor_type.elem_type, np.array(shape, np.int64)
        dtype = helper.tensor_dtype_to_np_dtype(element)
        if lengths.prod(dtype=float) > MAX_ELEMENTS or dtype.kind not in "fiub":
            return node
        array = self._elements(node)
        if array is None or array.shape != tuple(shape):
            array = np.full(lengths, None) if element in _WHOLE else None
        if array is None or not (is_known(array) or element in _WHOLE):
            return node
        if not is_known(array):
            self._arrays[name] = array
            return node
        self._arrays[name] = array = array.astype(dtype)
        return helper.make_node(
            "Constant", [], [name], node.name, value=numpy_helper.from_array(array)
        )

    def _elements(self, node: onnx.NodeProto) -> Array | None:
        if node.op_type not in ("Shape", "Size"):
            arrays = [self._arrays.get(name) for name in node.input if name]
            return onnx_values.evaluated(node, arrays, self._opsets)
        if (shape := self._shape(self._types.get(node.input[0]))) is None:
            return None
        bounds = attributes_of(node)
        lengths = shape[bounds.get("start") : bounds.get("end")]
        return of_lengths(lengths if node.op_type == "Shape" else onnx_values.product(*shape))


def _common(start: Shape | None, end: Shape | None) -> Shape | None:
    if start is None or end is None or len(start) != len(end):
        return start and [None] * len(start)
    return [a if a == b else None for a, b in zip(start, end, strict=True)]


def _no_standard_op(domain: str) -> str:
    if domain.startswith("com.microsoft"):
        advice = "export without onnxruntime's optimiser, and quantise in QDQ format"
    else:
        advice = "write it with the standard's ops, or as a function of the model"
    return f"is no op of the standard{f', but of the domain {domain!r}' * bool(domain)}; {advice}"


def _is_real(array: Array) -> bool:
    return array.dtype == np.float32 and array.size > 0
