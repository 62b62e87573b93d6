"""Finds the ops around a root that can be lowered together with it. Nothing here changes the IR."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from torch_mlir import ir

from mlir_resize.chains import forward
from mlir_resize.chains.chain import Chain
from mlir_resize.chains.matcher import read_chain
from mlir_resize.chains.walker import FusionScope, Note
from mlir_resize.torch_ir.types import op_name
from resize_core.failure import MatchFailure


def one_root(scope: FusionScope) -> FusionScope:
    return replace(scope, takes=lambda _: False)


def alone(op: ir.Operation, scope: FusionScope, note: Note) -> Chain:
    return read_chain([op], replace(one_root(scope), reads_before=False), note)


def fused(op: ir.Operation, scope: FusionScope, note: Note) -> Iterator[Chain]:
    """The chains that hold `op` and at least one more op, the longest first."""
    readable: list[tuple[list[ir.Operation], Chain]] = []
    for inside in forward.ends_after(op, note):
        try:
            readable.append((inside, read_chain(inside, scope, note)))
        except MatchFailure as failure:
            if len(inside) > 1 or not scope.is_root(op):
                culprit = inside[len(readable[-1][0])] if readable else inside[-1]
                note(f"{op_name(culprit)}: {failure}")
            break

    def ever_shorter(inside: list[ir.Operation], whole: Chain) -> Iterator[Chain]:
        """The chain, and then the same without other roots, the ops before, or either."""
        yield whole
        behind = replace(scope, reads_before=False)
        for narrower in (one_root(scope), behind, one_root(behind)) if whole.ops != (op,) else ():
            with suppress(MatchFailure):
                yield read_chain(inside, narrower, lambda _: None)

    seen = {(op,)}
    for chain in (each for found in readable[::-1] for each in ever_shorter(*found)):
        if chain.ops not in seen:
            seen.add(chain.ops)
            yield chain
