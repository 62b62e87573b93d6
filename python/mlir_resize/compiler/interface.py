"""The arrays that a module's functions take and give, read before lowering forgets their signs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from torch_mlir import ir

from mlir_resize.outcome import ResizeError
from mlir_resize.runtime.signature import ArrayType, FunctionType
from mlir_resize.torch_ir.types import TensorType, op_name
from mlir_resize.torch_ir.upstream import is_users, ops_in
from resize_core.elements import ELEMENTS

_ELEMENTS_KEY, _NAMES_KEY = "resize.elements", "resize.names"
_REFLECTION = "iree.reflection"


def public_functions(module: ir.Module) -> dict[str, FunctionType]:
    functions = {}
    for op in public_in(module.operation):
        name, type_ = op.attributes["sym_name"].value, op.attributes["function_type"].value
        arrays = [_array_type(each, op, True) for each in type_.inputs]
        arrays += [_array_type(each, op, False) for each in type_.results]
        if (recorded := op.attributes.get(_ELEMENTS_KEY)) is not None:
            names = [str(each) for each in recorded] if isinstance(recorded, ir.ArrayAttr) else []
            if len(names) != len(arrays) or not set(names) <= ELEMENTS.keys():
                raise ResizeError(f"{_ELEMENTS_KEY} of function {name!r} does not fit its type")
            arrays = [replace(a, element=ELEMENTS[n]) for a, n in zip(arrays, names, strict=True)]
        count, named = len(type_.inputs), op.attributes.get(_NAMES_KEY)
        names = [
            *(f"arg{n}" for n in range(count)),
            *(f"output{n}" for n in range(len(type_.results))),
        ]
        if isinstance(named, ir.ArrayAttr) and len(named) == len(arrays):
            names = [each.value if isinstance(each, ir.StringAttr) else str(each) for each in named]
        arrays = [replace(array, name=n) for array, n in zip(arrays, names, strict=True)]
        functions[name] = FunctionType(tuple(arrays[:count]), tuple(arrays[count:]))
    if not functions:
        raise ResizeError("the module has no public func.func")
    return functions


def record_elements(module: ir.Operation) -> None:
    """Notes on each function the types that builtin tensors will lose: signs, and i64 on TOSA."""
    for op in public_in(module):
        type_ = op.attributes["function_type"].value
        number = TensorType((), "si64")
        every = (*type_.inputs, *type_.results)
        tensors = [number if str(x) == "!torch.int" else TensorType.parse(x) for x in every]
        names = [each.element for each in tensors if each and each.element in ELEMENTS]
        if len(names) == len(tensors) and any(n == "si64" or n.startswith("u") for n in names):
            types = [ir.TypeAttr.get(ir.Type.parse(name)) for name in names]
            op.attributes[_ELEMENTS_KEY] = ir.ArrayAttr.get(types)


def record_names(function: ir.Operation, names: Sequence[str]) -> None:
    """Notes on a function the names of its inputs, and then those of its outputs."""
    with function.context:
        function.attributes[_NAMES_KEY] = ir.ArrayAttr.get([ir.StringAttr.get(n) for n in names])


@contextmanager
def reflecting(module: ir.Module, key: str, notes: Mapping[str, str]) -> Iterator[None]:
    """Puts each function's note among the attributes that IREE keeps for callers, for a while."""
    functions = [(op, op.attributes.get(_REFLECTION)) for op in public_in(module.operation)]
    with module.context:
        for op, theirs in functions:
            kept = {each.name: each.attr for each in theirs or ()}
            note = ir.StringAttr.get(notes[op.attributes["sym_name"].value])
            op.attributes[_REFLECTION] = ir.DictAttr.get(kept | {key: note})
    try:
        yield
    finally:
        for op, theirs in functions:
            del op.attributes[_REFLECTION]
            if theirs is not None:
                op.attributes[_REFLECTION] = theirs


def public_in(module: ir.Operation) -> Iterator[ir.Operation]:
    for op in module.regions[0].blocks[0]:
        visibility = op.attributes.get("sym_visibility")
        if op.operation.name == "func.func" and (
            visibility is None or visibility.value == "public"
        ):
            yield op.operation


def _array_type(type_: ir.Type, function: ir.Operation, is_input: bool) -> ArrayType:
    if str(type_) in ("!torch.int", "i64") and is_input:
        return ArrayType((), ELEMENTS["si64"], is_number=True)
    if isinstance(type_, ir.RankedTensorType):
        shape = tuple(None if length < 0 else length for length in type_.shape)
        name = str(type_.element_type)
        tensor: TensorType | None = TensorType(shape, name if name in ELEMENTS else f"s{name}")
    else:
        tensor = TensorType.parse(type_)
    if tensor is None or tensor.shape is None or tensor.element not in ELEMENTS:
        name, ops = function.attributes["sym_name"].value, filter(is_users, ops_in(function))
        users = (op for op in ops if type_ in [x.type for x in (*op.operands, *op.results)])
        by = next((f", for {op_name(op)}" for op in users), "")
        raise ResizeError(f"function {name!r} takes or gives {type_}{by}, which is no NumPy array")
    return ArrayType(tensor.shape, ELEMENTS[tensor.element])
