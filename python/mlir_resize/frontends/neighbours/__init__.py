"""The ops around a resize that can be lowered together with it. Nothing here changes the IR."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.frontends.neighbours import matcher, roots, sums, walk
from mlir_resize.frontends.neighbours.chain import Chain
from mlir_resize.frontends.neighbours.quantised import quantisers_around
from mlir_resize.language.region import Region
from mlir_resize.torch_ir.types import most_refined, op_name, producer
from resize_core.failure import MatchFailure
from resize_core.spec import Resize


@dataclass(frozen=True)
class FusionScope:
    """What a chain may take in."""

    quantisers: bool
    neighbours: bool
    takes: Callable[[ir.Operation], bool]
    """Whether another resize may join."""
    has_kernels: bool = False


def chains_around(
    op: ir.Operation,
    read: Callable[[ir.Operation], Resize],
    reach: FusionScope,
    note: Callable[[str], None],
) -> Iterator[Chain]:
    """The chains that could stand for the root `op`, the longest first. The last is `op` alone.

    `note` is told why a neighbour is in none of them.
    """
    if roots.is_sampler(op):
        yield from _around_sampler(op, partial(matcher.Reader, read_resize=read), reach, note)
        return
    if not frontends.is_resize(op):
        reader = partial(matcher.Reader, read_resize=read)
        alone = reader([op], _none, False, note).chain()
        yield from _fused(op, reader, replace(reach, takes=_none), note) if reach.neighbours else ()
        yield alone
        return
    resize = read(op)
    if reach.quantisers and (found := quantisers_around(op)):
        region, sources = Region.of_resize(resize, found.change), (found.dequantize.operands[0],)
        yield Chain(region, resize.out_shape, sources, (found.dequantize, op, found.quantize))
    elif reach.neighbours:
        yield from _fused(op, partial(matcher.Reader, read_resize=read), reach, note)
    yield Chain(Region.of_resize(resize), resize.out_shape, (op.operands[0],), (op,))


def _around_sampler(
    op: ir.Operation,
    reader: Callable[..., matcher.Reader],
    reach: FusionScope,
    note: Callable[[str], None],
) -> Iterator[Chain]:
    read, reach = roots.read_sampler(op), replace(reach, takes=_none)
    if reach.has_kernels and not roots.makes_a_grid(op):
        if reach.neighbours and (total := sums.sum_after(op)) is not None:
            yield from (each for each in _fused(total, reader, reach, note) if op in each.ops)
        yield from _fused(op, reader, reach, note) if reach.neighbours else ()
        try:
            yield reader([op], _none, False, note).chain()
        except MatchFailure as failure:
            note(f"kernel: {failure}")
    region = Region(read.sampler, read.sampler.shape, checks=tuple(read.checks))
    yield Chain(region, region.shape, read.values, (op,), is_portable=True)


def _fused(
    op: ir.Operation,
    reader: Callable[..., matcher.Reader],
    reach: FusionScope,
    note: Callable[[str], None],
) -> Iterator[Chain]:
    readable: list[tuple[list[ir.Operation], Chain]] = []
    for inside in walk.ends_after(op, note):
        try:
            readable.append((inside, reader(inside, reach.takes, True, note).chain()))
        except MatchFailure as failure:
            if len(inside) > 1 or not roots.is_root(op):
                culprit = inside[len(readable[-1][0])] if readable else inside[-1]
                note(f"{op_name(culprit)}: {failure}")
            break

    def ever_shorter(inside: list[ir.Operation], whole: Chain) -> Iterator[Chain]:
        """Without other resizes, without the ops before, and without either."""
        yield whole
        narrower = [(_none, True), (reach.takes, False), (_none, False)]
        for takes, reads_before in narrower if whole.ops != (op,) else ():
            with suppress(MatchFailure):
                yield reader(inside, takes, reads_before, lambda _: None).chain()

    seen = {(op,)}
    for chain in (each for found in readable[::-1] for each in ever_shorter(*found)):
        if chain.ops not in seen:
            seen.add(chain.ops)
            yield chain


def _none(_: ir.Operation) -> bool:
    return False


def resize_behind(end: ir.Operation) -> ir.Operation | None:
    """The resize that may have a quantised chain, or the one of itself alone, that ends here."""
    if op_name(end) == "onnx.QuantizeLinear" and len(end.operands):
        op = producer(most_refined(end.operands[0]))
        return op if op is not None and quantisers_around(op) else None
    return end if frontends.is_resize(end) else None
