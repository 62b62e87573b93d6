"""Textual pipelines. MLIR cannot name a Python pass, so they are split around ours."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from mlir_resize import ResizeError
from mlir_resize.passes.base import Lowering
from mlir_resize.passes.pipelines import Pipeline
from mlir_resize.passes.registry import PASSES
from resize_tools.opt.options import create_pass

_ELEMENT = re.compile(r"\s*([\w.-]+)\s*(?:\{(.*)\}|\((.*)\))?\s*", re.DOTALL)
_CLOSERS = {"(": ")", "{": "}", '"': '"', "'": "'"}


@dataclass(frozen=True)
class Entry:
    anchors: tuple[str, ...]
    """The ops to descend through from the top module, such as `func.func`."""
    action: Lowering | str
    """One of ours, or an element for MLIR's own parser."""

    def targets(self, module: ir.Operation) -> list[ir.Operation]:
        ops = [module]
        for anchor in self.anchors:
            children = (op for each in ops for r in each.regions for block in r for op in block)
            ops = [op.operation for op in children if op.operation.name == anchor]
        return ops

    def manager(self, context: ir.Context) -> PassManager:
        nesting = ["builtin.module", *self.anchors]
        return PassManager.parse(f"{'('.join(nesting)}({self.action}{')' * len(nesting)}", context)


def from_flag(flag: str, new_context: Callable[[], ir.Context]) -> Entry:
    """`--name` or `--name=options`. A function pass nests by itself, as in `mlir-opt`."""
    name, _, options = flag.lstrip("-").partition("=")
    if name in PASSES:
        return Entry((), create_pass(name, options))
    if not re.fullmatch(r"[\w-]+", name) or len(_split(element := f"{name}{{{options}}}")) != 1:
        raise ResizeError(f"cannot read {flag!r} as a pass; see --help")
    try:
        return _checked(Entry((), element), new_context())
    except ResizeError as error:
        anchor = re.search(r"restricted to '([\w.]+)'", str(error))
        if anchor is None:
            raise
    return _checked(Entry((anchor[1],), element), new_context())


def from_text(text: str, new_context: Callable[[], ir.Context]) -> list[Entry]:
    match = _ELEMENT.fullmatch(text)
    if not match or match[1] not in ("builtin.module", "any") or match[3] is None:
        raise ResizeError(
            f"--pass-pipeline must have the form 'builtin.module(...)', but is {text!r}"
        )
    entries = list(_entries(match[3], ()))
    return [_checked(s, new_context()) if isinstance(s.action, str) else s for s in entries]


def _entries(text: str, anchors: Sequence[str]) -> Iterator[Entry]:
    for element in _split(text):
        match = _ELEMENT.fullmatch(element)
        if match is None:
            raise ResizeError(f"cannot read {element.strip()!r} in --pass-pipeline")
        name, options, nested = match.groups()
        if name in PASSES and nested is None:
            lowering = create_pass(name, options or "")
            if isinstance(lowering, Pipeline) and anchors:
                raise ResizeError(
                    f"{name} runs on the module, and cannot be nested in {anchors[-1]}"
                )
            yield Entry(tuple(anchors), lowering)
        elif nested is not None and any(ours in nested for ours in PASSES):
            yield from _entries(nested, [*anchors, "func.func" if name == "any" else name])
        else:
            yield Entry(tuple(anchors), element.strip())


def _split(text: str) -> list[str]:
    """Splits the text at the commas that are outside brackets and quotes."""
    elements, expected = [""], list[str]()
    for character in text:
        is_quoted = bool(expected) and expected[-1] in "\"'"
        if expected and character == expected[-1]:
            expected.pop()
        elif character in _CLOSERS and not is_quoted:
            expected.append(_CLOSERS[character])
        elif character in ")}" and not is_quoted:
            raise ResizeError(f"unbalanced {character!r} in the pipeline {text!r}")
        if character == "," and not expected:
            elements.append("")
        else:
            elements[-1] += character
    if expected:
        raise ResizeError(f"missing {expected[-1]!r} in the pipeline {text!r}")
    return [element for element in elements if element.strip()]


def _checked(entry: Entry, context: ir.Context) -> Entry:
    try:
        entry.manager(context)
    except ValueError as error:
        reason = str(error).splitlines()[0].rpartition("error: ")[2]
        name = str(entry.action).removesuffix("{}")
        raise ResizeError(f"{name}: {reason.removeprefix('<Pass-Options-Parser>: ')}") from None
    return entry
