"""IREE's `stream.executable`, built as an unregistered op, and named after the model's node.

An executable, unlike an inline dispatch region, sees its operands as memory, and so can prefetch.
The attributes are plain ones: as properties they would survive text but not bytecode.
"""

import hashlib
import io
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import PurePath
from typing import Any, TypeAlias

from torch_mlir import ir

from mlir_resize.builder.control import region
from mlir_resize.builder.value import (
    Type,
    Value,
    constant_pool,
    create,
    emit,
    index,
    index_type,
    integer,
)
from mlir_resize.builder.vectors import Buffer
from mlir_resize.outcome import UNKNOWN_LOCATION, Place
from mlir_resize.torch_ir.upstream import ops_in

Define: TypeAlias = Callable[[Sequence[Type], Callable[..., None]], ir.Attribute]
"""Takes the types of a kernel's arguments and the emitter of its body. Gives its entry point."""

_MAX_NAME, _DIGEST_LENGTH = 48, 12
_WITHOUT_WEIGHTS = {"large_elements_limit": 16, "large_resource_limit": 16, "use_local_scope": True}


class Executable:
    def __init__(self) -> None:
        self.op = ir.Operation.create("stream.executable", regions=1, ip=False)
        with region(self.op, 0):
            self._module = create("builtin.module", regions=1)
            self._functions = self._module.regions[0].blocks.append()
            create("stream.executable.end")

    def function(self, name: str, types: Sequence[Type], body: Callable[..., None]) -> ir.Operation:
        with ir.InsertionPoint(self._functions):
            type_ = ir.TypeAttr.get(ir.FunctionType.get(list(types), []))
            named = ir.StringAttr.get(name)
            function = create("func.func", regions=1, function_type=type_, sym_name=named)
        with region(function, 0, types) as arguments:
            body(*arguments)
            create("func.return")
        return function

    def export(self, name: str) -> None:
        with ir.InsertionPoint(self._module):
            names = {"sym_name": ir.StringAttr.get(name)}
            names["function_ref"] = ir.FlatSymbolRefAttr.get(name)
            export = create("stream.executable.export", regions=1, **names)
        with region(export, 0, [index_type()]) as (count,):
            one = emit("arith.constant", [], index_type(), value=integer(1, index_type()))
            create("stream.return", [count, one, one])

    def insert(self, name: str, user: ir.Operation) -> None:
        self.op.attributes["sym_name"] = ir.StringAttr.get(name)
        self.op.attributes["sym_visibility"] = ir.StringAttr.get("private")
        ir.InsertionPoint(user).insert(self.op)


def define(types: Sequence[Type], kernel: Callable[..., None]) -> ir.Attribute:
    """Adds an executable with one kernel to the enclosing module, unless that has its twin."""
    # Bytecode is written ten times as fast as text, but has locations. So those are added last.
    with ir.Location.unknown():
        executable = Executable()
        function = executable.function("kernel", types, kernel)
    executable.op.write_bytecode(content := io.BytesIO())
    digest, user = hashlib.sha256(content.getvalue()).hexdigest()[:_DIGEST_LENGTH], _user()
    others = (op.operation for op in user.block if op.operation.name == "stream.executable")
    if twin := next(
        (op for op in others if op.attributes["sym_name"].value.endswith(digest)), None
    ):
        if user.is_before_in_block(twin):
            twin.move_before(user)
        return ir.SymbolRefAttr.get([twin.attributes["sym_name"].value] * 2)
    # With its digest, a name stays unique where modules are merged.
    function.attributes["sym_name"] = ir.StringAttr.get(name := f"{_node_name()}_{digest}")
    executable.export(name)
    for op in ops_in(executable.op):
        op.location = ir.Location.current
    executable.insert(name, user)
    return ir.SymbolRefAttr.get([name, name])


class Library:
    """One executable whose kernels share their routines, each of which is compiled only once."""

    def __init__(self) -> None:
        self._executable, user = Executable(), _user()
        # IREE links all executables into one, and users merge modules, so no name may repeat.
        text = user.get_asm(print_generic_op_form=True, **_WITHOUT_WEIGHTS) + str(
            len(user.block.operations)
        )
        self._digest = hashlib.sha256(text.encode()).hexdigest()[: _DIGEST_LENGTH // 2]
        self._name = f"{_node_name()}_library_{self._digest}"
        self._executable.insert(self._name, user)
        self._routines: dict[Hashable, str] = {}
        self._kernels: dict[str, str] = {}

    def define(self, types: Sequence[Type], kernel: Callable[..., None]) -> ir.Attribute:
        """Layers that differ only in their arguments get one kernel."""
        function = self._executable.function("kernel", types, kernel)
        text = function.get_asm(print_generic_op_form=True, use_local_scope=True)
        if text in self._kernels:
            function.erase()
        else:
            name = self._kernels[text] = f"{_node_name()}_{self._digest}_{len(self._kernels)}"
            function.attributes["sym_name"] = ir.StringAttr.get(name)
            self._executable.export(name)
        return ir.SymbolRefAttr.get([self._name, self._kernels[text]])

    def call(self, routine: Callable[..., None], variant: Hashable, *arguments: Any) -> None:
        """Calls `routine(variant, *arguments)`. Only `variant` is compiled into its code.

        The arguments are lengths and buffers, in dataclasses and tuples whose form the variant
        has to settle.
        """
        values: list[Value] = []

        def flatten(leaf: Any) -> None:
            if not isinstance(leaf, Buffer):
                values.append(index(leaf))
                return
            values.extend([leaf.unsized().memory, index(leaf.start)])

        _with_leaves(arguments, flatten)
        if (routine, variant) not in self._routines:
            # A kernel has its node's name, which never starts so.
            name = f"_{routine.__name__}_{self._digest}_{len(self._routines)}"
            self._routines[routine, variant] = name

            def body(*given: Value) -> None:
                own = _with_leaves(arguments, _taking_from(iter(given)))
                with constant_pool():
                    routine(variant, *own)

            function = self._executable.function(name, [each.type for each in values], body)
            function.attributes["sym_visibility"] = ir.StringAttr.get("private")
            function.attributes["no_inline"] = ir.UnitAttr.get()
        create(
            "func.call", values, callee=ir.FlatSymbolRefAttr.get(self._routines[routine, variant])
        )


def _taking_from(values: Iterator[Value]) -> Callable[[Any], Any]:
    return lambda leaf: (
        Buffer(next(values), next(values)) if isinstance(leaf, Buffer) else next(values)
    )


def _with_leaves(tree: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(tree, tuple):
        return tuple(_with_leaves(each, change) for each in tree)
    if is_dataclass(tree) and not isinstance(tree, Buffer | type):
        own = {each.name: _with_leaves(getattr(tree, each.name), change) for each in fields(tree)}
        return replace(tree, **own)
    return change(tree)


def _user() -> ir.Operation:
    """The op of the module inside which ops are being emitted."""
    user = ir.InsertionPoint.current.block.owner.operation
    while user.parent.name != "builtin.module":
        user = user.parent
    return user


def _node_name() -> str:
    place = Place.of(ir.Location.current)
    text = place if place.line is None else f"{PurePath(place.name).stem}_line_{place.line}"
    words = re.findall("[A-Za-z0-9]+", text if place != UNKNOWN_LOCATION else "")
    name = "_".join(words)[-_MAX_NAME:].lstrip("_")
    return name if name[:1].isalpha() else f"node_{name}".rstrip("_")
