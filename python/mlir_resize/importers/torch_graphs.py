"""Gets an FX graph ready for torch-mlir's importer: the spellings that it reads, and locations."""

import math
import operator
import os
import re
from collections.abc import Collection
from itertools import accumulate
from typing import Any

import torch
from torch_mlir import ir
from torch_mlir.extras.fx_importer import ContextCache, FxImporter, RefTracker

from mlir_resize.outcome import ResizeError
from mlir_resize.torch_ir.context import create_context

aten = torch.ops.aten

# torch-mlir imports few of Python's functions on numbers, and swaps the operands of some.
_ON_TENSORS = {
    operator.add: aten.add.Tensor,
    operator.sub: aten.sub.Tensor,
    operator.mul: aten.mul.Tensor,
    operator.truediv: aten.div.Tensor,
    operator.neg: aten.neg.default,
    torch.sym_min: aten.minimum.default,
    torch.sym_max: aten.maximum.default,
    torch.sym_float: aten.clone.default,
    torch._sym_sqrt: aten.sqrt.default,
    torch.sym_int: aten.clone.default,
    math.trunc: aten.clone.default,
    math.floor: aten.floor.default,
    math.ceil: aten.ceil.default,
    round: aten.round.default,
}
_LACKING_ON_INTEGERS = (torch.sym_min, torch.sym_max)


def respell(graph: Any, inputs: Collection[str]) -> None:
    """`inputs` names the placeholders that are no weights."""
    doubles: dict[Any, Any] = {}
    for node in list(graph.nodes):
        _state_settled_lengths(node)
        if node.op != "call_function":
            continue
        with graph.inserting_before(node):
            if _computes_with_floats(node) or node.target in _LACKING_ON_INTEGERS:
                _through_tensors(node, doubles)
            elif _counts_in_f64(node):
                whole = _call(node.target, node, *node.args, dtype=torch.int64)
                with node.meta["val"].fake_mode:
                    whole.meta["val"] = node.meta["val"].long()
                whole.meta.pop("tensor_meta", None)
                node.target, node.args, node.kwargs = aten.to.dtype, (whole, torch.float64), {}
            elif _steps_in_floats(node):
                _as_a_count(node, doubles)
            elif node.target in (aten.grid_sampler_2d.default, aten.grid_sampler_3d.default):
                # This is the one of the three that torch-mlir registers.
                node.target = aten.grid_sampler.default
            elif node.target in (aten.split_with_sizes.default, aten.split.Tensor):
                _as_slices(node)
            elif softmax := _spared_softmax(node):
                unused = list(node.args)
                node.target, node.args = aten._safe_softmax.default, softmax.args[:2]
                _erase(graph, unused)
            elif node.target is operator.mod:
                a, b = node.args
                multiple = _call(operator.mul, node, _call(operator.floordiv, node, a, b), b)
                node.target, node.args = operator.sub, (a, multiple)
            else:
                node.args = tuple(_all_computed(each, inputs) for each in node.args)
    graph.eliminate_dead_code()


def _state_settled_lengths(node: Any) -> None:
    """Export may fix a length and leave its symbol, so that one length has two spellings."""
    if not isinstance(value := node.meta.get("val"), torch.Tensor):
        return
    settled = [isinstance(n, torch.SymInt) and n.node.expr.is_number for n in value.shape]
    if any(settled):
        pairs = zip(value.shape, settled, strict=True)
        with value.fake_mode:
            node.meta["val"] = value.new_empty([int(n) if is_fixed else n for n, is_fixed in pairs])
        node.meta.pop("tensor_meta", None)


def _call(target: Any, like: Any, *arguments: Any, **options: Any) -> Any:
    node = like.graph.call_function(target, arguments, options)
    node.meta.update(like.meta)
    return node


def _all_computed(items: Any, inputs: Collection[str]) -> Any:
    """torch-mlir takes no list of both constant and computed tensors."""

    def computed(item: Any) -> Any:
        is_constant = getattr(item, "op", "") == "placeholder" and item.name not in inputs
        return _call(aten.clone.default, item, item) if is_constant else item

    return list(map(computed, items)) if isinstance(items, list) else items


def _as_slices(split: Any) -> None:
    """A kernel reads a slice in place. The parts of a split arrive in a list, which hides them."""
    x, sizes, axis = (*split.args, split.kwargs.get("dim", 0))[:3]
    lengths = [part.shape[axis] for part in split.meta["val"]]
    if not all(isinstance(each, int) for each in lengths):
        # The last part of an even split may be shorter, and a slice stops at the end by itself.
        lengths = sizes if isinstance(sizes, list) else [sizes] * len(lengths)

    def plus(a: Any, b: Any) -> Any:
        if isinstance(a, int) and isinstance(b, int):
            return a + b
        total = split.graph.call_function(operator.add, (a, b))
        total.meta["val"] = sum(n if isinstance(n, int) else n.meta["val"] for n in (a, b))
        return total

    bounds = [0, *accumulate(lengths, plus)]
    for part in [user for user in split.users if user.target is operator.getitem]:
        number = part.args[1] % len(lengths)
        part.target, part.args = aten.slice.Tensor, (x, axis, *bounds[number : number + 2])


def _counts_in_f64(node: Any) -> bool:
    """torch-mlir would work out this range's length in f64, which IREE's host code cannot."""
    if getattr(node.target, "overloadpacket", None) is not aten.arange:
        return False
    bounds = [each.meta["val"] if isinstance(each, torch.fx.Node) else each for each in node.args]
    is_whole = all(isinstance(each, int | torch.SymInt) for each in bounds)
    return is_whole and node.meta["val"].dtype == torch.float64


def _steps_in_floats(node: Any) -> bool:
    """IREE would work out this dynamic range's length in f32, and get 91 tenths into 9."""
    if getattr(node.target, "overloadpacket", None) is not aten.arange:
        return False
    bounds = [each.meta["val"] if isinstance(each, torch.fx.Node) else each for each in node.args]
    has_floats = any(isinstance(each, float | torch.SymFloat) for each in bounds)
    return has_floats and not isinstance(node.meta["val"].shape[0], int)


def _as_a_count(node: Any, doubles: dict[Any, Any]) -> None:
    start, end, step = (0, *node.args, 1) if len(node.args) == 1 else (*node.args, 1)[:3]
    count, value = end, node.meta["val"]
    for function, others in ((operator.sub, [start]), (operator.truediv, [step]), (math.ceil, [])):
        count = node.graph.call_function(function, (count, *others))
        count.meta["val"] = value.shape[0] if function is math.ceil else 0.0
        with node.graph.inserting_before(count):
            _through_tensors(count, doubles)
    places = _call(aten.arange.default, node, count, dtype=torch.int64)
    with value.fake_mode:
        places.meta["val"] = value.long()
    places.meta.pop("tensor_meta", None)
    reals = _call(aten.to.dtype, node, places, value.dtype)
    node.target, node.kwargs = aten.add.Scalar, {}
    node.args = _call(aten.mul.Scalar, node, reals, step), start


def _computes_with_floats(node: Any) -> bool:
    if isinstance(node.target, torch._ops.OperatorBase) or node.target is operator.getitem:
        return False
    values = [each.meta.get("val") for each in (node, *node.all_input_nodes)]
    return any(isinstance(each, float | torch.SymFloat) for each in values)


def _through_tensors(node: Any, doubles: dict[Any, Any]) -> None:
    """Python's floats become f64 tensors of rank 0, since IREE's host code cannot convert them."""

    def tensor(target: Any, *arguments: Any, kind: Any = torch.float64, **options: Any) -> Any:
        made = _call(target, node, *arguments, **options)
        with torch._subclasses.FakeTensorMode():
            made.meta["val"] = torch.empty((), dtype=kind)
        return made

    def double(number: Any) -> Any:
        if number in doubles:
            return doubles[number]
        is_whole = isinstance(number, torch.fx.Node) and isinstance(
            number.meta["val"], torch.SymInt
        )
        if not is_whole:
            return tensor(aten.scalar_tensor.default, number, dtype=torch.float64)
        whole = tensor(aten.scalar_tensor.default, number, kind=torch.int64, dtype=torch.int64)
        return tensor(aten.to.dtype, whole, torch.float64)

    if node.target not in _ON_TENSORS or (node.target is round and len(node.args) > 1):
        raise ResizeError(
            f"the model computes {getattr(node.target, '__name__', node.target)} of a float that "
            "comes of a dynamic length, which cannot be imported; compute sizes in whole numbers, "
            "or export with fixed lengths"
        )
    result = tensor(_ON_TENSORS[node.target], *map(double, node.args))
    if isinstance(node.meta["val"], int | torch.SymInt):
        whole = tensor(aten.to.dtype, result, torch.int64, kind=torch.int64)
        node.target, node.args = aten.Int.Tensor, (whole,)
    else:
        doubles[node] = result
        node.target, node.args = aten.Float.Tensor, (result,)


class Locations(ContextCache):  # type: ignore[misc]
    """Places an op in the user's own code, or else by its layer. PyTorch's files say little."""

    def get_node_location(self, node: Any) -> ir.Location:
        frames = re.findall(r'File "([^"]+)", line (\d+),', node.meta.get("stack_trace") or "")
        home = os.path.dirname(torch.__file__) + os.sep
        for file, line in reversed(frames):
            if not file.startswith((home, "<")):
                return ir.Location.file(file, int(line), 1, context=self._c)
        layers = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values() if path]
        return ir.Location.name(".".join([*layers[-1:], node.name]), context=self._c)


class _KeepingTracker(RefTracker):  # type: ignore[misc]
    """torch-mlir tells constants apart by their ids, and makes a short-lived copy of each bool one.

    Unless that copy is kept, the next may get its id, and with it the elements of another mask.
    """

    def __init__(self) -> None:
        super().__init__()
        self._kept: list[object] = []

    def track(self, referrent: object) -> Any:
        self._kept.append(referrent)
        return super().track(referrent)


def fx_importer(locations: type[ContextCache] = Locations) -> FxImporter:
    importer = FxImporter(context=create_context(), py_attr_tracker=_KeepingTracker())
    importer._cc = locations(importer._c, py_attr_tracker=importer._py_attr_tracker)
    return importer


def _spared_softmax(node: Any) -> Any:
    """The softmax, if the node puts zeros into those of its rows that have only scores of −∞.

    PyTorch decomposes its attention so. As one op again, it can be told from other masks.
    """
    if node.target is not aten.where.self:
        return None
    test, zeros, softmax = node.args
    if softmax.target is not aten._softmax.default or zeros.target is not aten.full_like.default:
        return None
    steps, (scores, axis, _) = [], softmax.args
    while test.target in (aten.logical_not.default, aten.any.dim, aten.all.dim):
        steps.append((test.target, *test.args[1:]))
        test = test.args[0]
    negation = (aten.logical_not.default,)
    spellings = [(aten.all.dim, axis, True)], [negation, (aten.any.dim, axis, True), negation]
    is_it = test.target is aten.eq.Scalar and test.args == (scores, -math.inf)
    return softmax if is_it and steps in spellings and zeros.args[1] == 0 else None


def _erase(graph: Any, nodes: list[Any]) -> None:
    """Erases those that nothing reads, and then their operands in the same way."""
    for node in nodes:
        if not (node.users or node._erased) and node.op == "call_function":
            nodes += node.all_input_nodes
            graph.erase_node(node)
