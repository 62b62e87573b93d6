"""A map that would become bytes and then reals again, within one band, is only rounded."""

from collections import Counter
from dataclasses import replace

from mlir_resize.targets.cpu.epilogues import DECODING
from mlir_resize.targets.cpu.network.builder import Member
from mlir_resize.targets.cpu.network.layer import Layer


def without_round_trips(members: list[Member]) -> list[Member]:
    readers = Counter(piece.map for each in members for piece in each.layer.reads)
    makers, kept = {each.layer.result: each for each in members}, {id(x): x for x in members}
    for member in (each for each in members if each.layer.recipe is DECODING):
        source = member.layer.source
        maker = makers[source.map]
        is_alone = readers[source.map] == 1 and source.blocks == source.map.blocks
        # A costly layer ends its dispatch before a halo, and bytes are less to store there.
        if is_alone and maker.layer.is_cheap and (layer := _rounding(maker.layer, member.layer)):
            kept[id(maker)] = replace(maker, layer=layer)
            del kept[id(member)]
    return list(kept.values())


def _rounding(layer: Layer, decoder: Layer) -> Layer | None:
    """The constant that held the zero point now gives the step from one level to the next."""
    if not layer.recipe.narrows:
        return None
    *steps, (_, (value, zero)) = (recipe := layer.recipe).steps
    constants, place = list(layer.constants), zero - 1 - len(recipe.gates)
    if (constants[place] != decoder.constants[0]).any():
        return None
    constants[place] = decoder.constants[1]
    recipe = replace(recipe, steps=(*steps, ("rounded", (value, zero))))
    return replace(layer, result=decoder.result, recipe=recipe, constants=tuple(constants))
