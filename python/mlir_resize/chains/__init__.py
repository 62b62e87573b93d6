"""Finds the ops around a root that can be lowered together with it. Nothing here changes the IR."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import TypeAlias

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.chains import walk
from mlir_resize.chains.chain import Chain, is_root
from mlir_resize.chains.matcher import Reader
from mlir_resize.torch_ir.types import op_name
from resize_core.failure import MatchFailure
from resize_core.spec import Resize

Note: TypeAlias = Callable[[str], None]
"""Is told why a neighbour stays out of every chain."""


@dataclass(frozen=True)
class FusionScope:
    """What a chain may take in."""

    quantisers: bool
    neighbours: bool
    takes: Callable[[ir.Operation], bool]
    """Whether another resize may join."""
    into_kernels: bool
    read_resize: Callable[[ir.Operation], Resize] = field(
        default_factory=lambda: cache(frontends.read)
    )
    """Each resize is read once, however many chains hold it."""


def alone(op: ir.Operation, scope: FusionScope, note: Note) -> Chain:
    return Reader([op], _none, False, note, scope.read_resize).chain()


def fused(op: ir.Operation, scope: FusionScope, note: Note) -> Iterator[Chain]:
    """The chains that hold `op` and at least one more op, the longest first."""
    readable: list[tuple[list[ir.Operation], Chain]] = []
    for inside in walk.ends_after(op, note):
        try:
            readable.append(
                (inside, Reader(inside, scope.takes, True, note, scope.read_resize).chain())
            )
        except MatchFailure as failure:
            if len(inside) > 1 or not is_root(op):
                culprit = inside[len(readable[-1][0])] if readable else inside[-1]
                note(f"{op_name(culprit)}: {failure}")
            break

    def ever_shorter(inside: list[ir.Operation], whole: Chain) -> Iterator[Chain]:
        """The chain, and then the same without other resizes, the ops before, or either."""
        yield whole
        narrower = [(_none, True), (scope.takes, False), (_none, False)]
        for takes, reads_before in narrower if whole.ops != (op,) else ():
            with suppress(MatchFailure):
                yield Reader(inside, takes, reads_before, lambda _: None, scope.read_resize).chain()

    seen = {(op,)}
    for chain in (each for found in readable[::-1] for each in ever_shorter(*found)):
        if chain.ops not in seen:
            seen.add(chain.ops)
            yield chain


def _none(_: ir.Operation) -> bool:
    return False
