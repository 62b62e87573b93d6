"""Hard trials of ONNX's ops. A node test gives operands that fit, and the schema what to vary."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import mlir_resize
from mlir_resize.standings import Standing, standing_of
from support.onnx_node import run_onnxruntime
from support.vetting import standard, values
from support.vetting.latitude import with_latitude
from support.vetting.runs import Run
from support.vetting.trials import Trial

_KIND = onnx.defs.OpSchema.AttrType
_OPTIONAL = onnx.defs.OpSchema.FormalParameterOption.Optional
_TYPES = {"tensor(int64)": np.int64, "tensor(uint8)": np.uint8, "tensor(double)": np.float64}
_OUTSIDE = re.compile(r"out of (data )?(bounds|range)|invalid indice|index.* is not in", re.I)
_ELEMENTWISE = "arithmetic", "activations"
_SUMMING = "pools", "norms", "reductions", "activations", "losses"
_NEWEST_IN_USE, _LONG = 24, 100_000
_HUGE = 2**26
"""A larger result takes so long to judge that it is tried with one input alone."""


@dataclass(frozen=True)
class Node:
    op: str
    opset: int
    operands: tuple
    """An operand that is left out is `None`."""
    attributes: dict
    results: tuple
    """Whether each is asked for."""

    @staticmethod
    def of(model, arrays):
        (node,), arrays = model.graph.node, iter(arrays)
        operands = tuple(next(arrays) if name else None for name in node.input)
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        opset = model.opset_import[0].version
        return Node(node.op_type, opset, operands, attributes, tuple(map(bool, node.output)))

    @property
    def schema(self):
        return onnx.defs.get_schema(self.op, self.opset)

    @property
    def arrays(self):
        return [x for x in self.operands if x is not None]

    def formal(self, number):
        return self.schema.inputs[min(number, len(self.schema.inputs) - 1)]

    def with_operands(self, changes):
        return replace(self, operands=tuple(changes.get(*x) for x in enumerate(self.operands)))

    def with_arrays(self, arrays):
        """The first operands that are given become these."""
        given = [number for number, x in enumerate(self.operands) if x is not None]
        return self.with_operands(dict(zip(given, arrays, strict=False)))

    def model(self, variant="variable", results=None):
        """`results` are examples, of which only the types and the ranks are declared."""
        graph = onnx.GraphProto(name="main")
        names = ["" if x is None else f"x{number}" for number, x in enumerate(self.operands)]
        made = [f"y{number}" * each for number, each in enumerate(self.results)]
        while names[-1:] == [""]:
            names.pop()
        graph.node.append(helper.make_node(self.op, names, made, **self.attributes))
        for name, x in zip(filter(None, names), self.arrays, strict=True):
            if graph.input and variant != "variable":
                graph.initializer.append(numpy_helper.from_array(x, name))
            else:
                lengths = [f"n{n}" for n in range(x.ndim)] if variant == "dynamic" else x.shape
                graph.input.append(_info(name, x.dtype, lengths))
        for number, name in enumerate(filter(None, made)):
            y = results[number] if results else None
            graph.output.append(
                _info(name, y.dtype, [None] * y.ndim) if results else onnx.ValueInfoProto(name=name)
            )
        imports = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)


def _info(name, dtype, lengths):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), lengths)


def _by_onnxruntime(node):
    return run_onnxruntime(node.model(), node.arrays)


def _by_reference(node):
    model = node.model()
    feeds = {info.name: x for info, x in zip(model.graph.input, node.arrays, strict=True)}
    return list(map(np.asarray, ReferenceEvaluator(model).run(None, feeds)))


def _in_f32(node):
    """Some ops have node tests only in other floats, and f32 is what models use."""
    is_tied = node.operands and not {"to", "output_dtype"} & node.attributes.keys()
    return _with_floats(node, np.float32) if is_tied else node


def _with_floats(node, dtype):
    return node.with_arrays([x.astype(dtype) if values.is_float(x) else x for x in node.arrays])


def _is_finite(arrays):
    return all(np.isfinite(x).all() for x in arrays)


def _run(node, count, expected, name):
    """onnxruntime's own long sums drift, so those are held to its result in f64."""
    is_long = node.arrays[0].size > _LONG
    opinions = partial(_other_opinions, node, is_long)
    # CumSum keeps onnxruntime's one chain, so that the phase of a vocoder is the same as there.
    if is_long and node.op != "CumSum" and (exact := next(opinions(), None)):
        expected, opinions = (
            [x.astype(y.dtype) for x, y in zip(exact, expected, strict=True)],
            tuple,
        )
    if name == "large" and not _is_finite(expected):
        # onnxruntime may expand an op into a body that overflows, which excuses nothing.
        narrowed = (
            [x.astype(y.dtype) for x, y in zip(each, expected, strict=True)] for each in opinions()
        )
        if finite := list(filter(_is_finite, narrowed)):
            expected, opinions = finite[0], finite.copy
    run = Run(node.arrays[:count], expected, name, opinions, by_element=name == "edges")
    return with_latitude(f"onnx.{node.op}", run)


def _other_opinions(node, is_long):
    """onnxruntime rounds too, and what it makes of a NaN can depend on the NaN's place."""
    wide = _with_floats(node, np.float64)
    if "stash_type" in node.schema.attributes:
        wide = replace(wide, attributes=node.attributes | {"stash_type": onnx.TensorProto.DOUBLE})
    for oracle, each in (_by_onnxruntime, wide), (_by_reference, wide), (_by_reference, node):
        # The reference walks through a pool's windows in Python.
        if not (is_long and oracle is _by_reference and "kernel_shape" in node.attributes):
            with suppress(Exception):
                yield oracle(each)


def _runs(node, oracle, variant, is_plain):
    family, count = standard.FAMILY_OF[f"onnx.{node.op}"], None if variant == "variable" else 1
    is_elementwise = family in _ELEMENTWISE and "max" not in node.op
    inputs = node.arrays[:count]
    others = list(values.hard_inputs(inputs, is_elementwise))
    if variant == "variable" and not is_elementwise:
        for number, x in enumerate(inputs):
            for far in values.past_the_length(x) if number and x.dtype.name == "int64" else ():
                others.append(("past the length", [*inputs[:number], far, *inputs[number + 1 :]]))
    if variant == "dynamic" and is_plain and family in _SUMMING and values.is_float(inputs[0]):
        shapes = values.long_shapes(inputs[0].shape) * (not is_elementwise)
        others += [(f"long {each}", [values.page(each, inputs[0].dtype)]) for each in shapes]
    for name, arrays in others:
        changed = node.with_arrays(arrays)
        try:
            expected = oracle(changed)
        except Exception as error:
            # The lengths of Attention only make a mask, which reads nothing.
            is_an_index = name == "past the length" and node.op != "Attention"
            if is_an_index and _OUTSIDE.search(str(error)):
                yield Run(arrays, None, name)
            continue
        yield _run(changed, count, expected, name)


def _prepared(make, oracle, variant, is_plain):
    node = make()
    try:
        expected = oracle(node)
        model = node.model(variant, expected)
        onnx.checker.check_model(model, full_check=True)
    except Exception:
        return None

    def runs():
        yield _run(node, len(model.graph.input), expected, "as given")
        if node.arrays[0].size <= _LONG and expected[0].size <= _HUGE:
            yield from _runs(node, oracle, variant, is_plain)

    return partial(mlir_resize.import_onnx, model), runs()


def _off_default(name, attribute, node, seen):
    """Values for one attribute. The oracle turns down those that make no sense."""
    default = attribute.default_value
    default = helper.get_attribute_value(default) if default.type else None
    now, rank = node.attributes.get(name, default), node.arrays[0].ndim
    if name == "sorted":
        # Any order is right then, so that no oracle can judge.
        found = []
    elif attribute.type == _KIND.FLOAT:
        found = [(now or 0.5) * 0.6 if now != default else (now or 0.5) * 1.7]
    elif attribute.type == _KIND.STRING:
        words = re.findall(r"[\"'`](\w+)[\"'`]|\b([A-Z]{3,}_?[A-Z]+)\b", attribute.description)
        found = [*seen, *("".join(each).encode() for each in words)]
    elif attribute.type == _KIND.STRINGS:
        found = [[word] * n for word in (b"Relu", b"Softsign") for n in (1, 2, 3)]
    elif attribute.type == _KIND.INTS and name == "axes":
        found = [[-1], [0, rank - 1]]
    elif attribute.type == _KIND.INTS:
        count = len(now) if now else max(rank - 2, 0) * (1 + (name == "pads"))
        found = [[1 + n % 2 - (name == "pads") for n in range(1, count + 1)]] * bool(count)
    elif attribute.type == _KIND.INT and name.endswith("axis"):
        found = [0, -1, 1 - rank * (rank > 2)]
    elif attribute.type == _KIND.INT and re.search(r"type|precision|^to$|seed", name):
        found = [each for each in seen if each in (1, 3, 6, 7, 9, 10)][:2]
    elif attribute.type == _KIND.INT:
        is_a_flag = {default, *seen} <= {0, 1} and name not in ("k", "start", "group")
        found = [1 - now] if is_a_flag else [(now or 0) + 1, -1 - (now or 0)]
    else:
        found = []
    distinct = {str(each): each for each in found if each != now}
    return list(distinct.values())[:5]


def _with_attributes_varied(node, seen):
    yield "", node
    needed = {k: v for k, v in node.attributes.items() if node.schema.attributes[k].required}
    if needed != node.attributes:
        yield "defaults", replace(node, attributes=needed)
    for name, attribute in sorted(node.schema.attributes.items()):
        for value in _off_default(name, attribute, node, seen[name]):
            yield f"{name}={value}", replace(node, attributes=node.attributes | {name: value})


def _with_operands_left_out(node):
    yield "", node
    given = [n for n, x in enumerate(node.operands) if x is not None]
    optional = [n for n in given if node.formal(n).option == _OPTIONAL]
    for gone in [[n] for n in optional] + [optional] * (len(optional) > 1):
        names = " ".join(node.formal(n).name for n in gone)
        yield f"without {names}", node.with_operands(dict.fromkeys(gone))


def _in_other_types(node):
    own, rng = node.formal(0).type_str, np.random.default_rng(0)
    given = [n for n, x in enumerate(node.operands) if x is not None]
    for name in sorted(_TYPES.keys() & node.formal(0).types):
        like = {n: node.operands[n].astype(_TYPES[name]) for n in given}
        changes = {
            n: values.noise_like(like[n], rng) for n in given if node.formal(n).type_str == own
        }
        yield name, node.with_operands(changes)


def _with_amounts_past_the_length(node):
    for number, x in enumerate(node.operands):
        is_an_amount = number and x is not None and x.dtype.name == "int64" and x.size
        if is_an_amount and node.formal(number).type_str != node.formal(0).type_str:
            for far in values.past_the_length(x):
                yield f"{node.formal(number).name}={far.flat[0]}", node.with_operands({number: far})


def _lengthened(node, shape):
    return node.with_operands({0: values.page(shape, node.operands[0].dtype)})


def _for_onnxruntime(node):
    """The node at the newest opset that onnxruntime runs, and its oracle."""
    for opset in dict.fromkeys((node.opset, min(node.opset, _NEWEST_IN_USE))):
        with suppress(Exception):
            _by_onnxruntime(lowered := replace(node, opset=opset))
            return lowered, _by_onnxruntime
    return node, _by_reference


def _seeds(nodes):
    """A test with the most operands, and one for each optional operand that it lacks."""

    def given(node):
        return {n for n, x in enumerate(node.operands) if x is not None}

    def merit(node):
        is_usual = all(x.dtype.name in ("float32", "int64", "int32", "bool") for x in node.arrays)
        size = min(node.arrays[0].size, 24) - node.arrays[0].size / 1e6
        is_run = _for_onnxruntime(node)[1] is _by_onnxruntime
        return (
            all(x.size for x in node.arrays),
            is_run,
            is_usual,
            len(given(node)),
            len(node.results),
            size,
        )

    covered = set()
    for node in sorted(filter(given, map(_in_f32, nodes)), key=merit, reverse=True):
        if given(node) - covered:
            covered |= given(node)
            yield node


def _trials_of(nodes):
    seen = defaultdict(list)
    for name, value in (item for node in nodes for item in node.attributes.items()):
        seen[name] += [value] * (value not in seen[name])
    for number, (seed, oracle) in enumerate(map(_for_onnxruntime, _seeds(nodes))):

        def trials(name, make, *variants, is_plain=False, seed=seed, n=number, oracle=oracle):
            prepare, name = partial(_prepared, make, oracle), f"{seed.op} #{n} {name}".strip()
            op = f"onnx.{seed.op}"
            return [Trial(op, name, x, partial(prepare, x, is_plain)) for x in variants]

        def copy(node):
            return partial(replace, node)

        for left_out, fewer in _with_operands_left_out(seed):
            for varied, node in _with_attributes_varied(fewer, seen):
                name = f"{left_out} {varied}".strip()
                yield from trials(name, copy(node), "static", "dynamic", is_plain=not varied)
        yield from trials("", copy(seed), *["variable"] * (len(seed.arrays) > 1))
        for name, node in _in_other_types(seed) if not number else ():
            yield from trials(name, copy(node), "dynamic" if "int64" in name else "variable")
        for name, node in _with_amounts_past_the_length(seed):
            yield from trials(name, copy(node), "static", "dynamic")
        family, first = standard.FAMILY_OF[f"onnx.{seed.op}"], seed.operands[0]
        if (
            family in _SUMMING
            and values.is_float(first)
            and (family != "activations" or "max" in seed.op)
        ):
            for shape in values.long_shapes(first.shape)[:3]:
                yield from trials(f"long {shape}", partial(_lengthened, seed, shape), "static")


@cache
def trials():
    by_op = defaultdict(list)
    for test in standard.node_tests():
        node = Node.of(test.model, test.inputs)
        has_a_body = any(isinstance(x, onnx.GraphProto) for x in node.attributes.values())
        # Our own ops have fuzzers, and a dropout that trains has no one right result.
        is_tried = standing_of(f"onnx.{node.op}") not in (Standing.OURS, Standing.REFUSED)
        if is_tried and not has_a_body and "training_dropout" not in test.name:
            by_op[node.op].append(node)
    return [trial for nodes in by_op.values() for trial in _trials_of(nodes)]
