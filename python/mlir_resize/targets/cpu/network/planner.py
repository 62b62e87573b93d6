"""Offers each node to the layers, and keeps the connected networks that pay."""

from collections.abc import Callable, Iterator
from itertools import chain, groupby
from typing import Any

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Graph, Node
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.network.builder import Member, Network
from mlir_resize.targets.cpu.network.layers import (
    elementwise,
    grouped,
    integers,
    labels,
    lookups,
    mean,
    product,
    stem,
    tokens,
    transposed,
    views,
    windows,
    winograd,
)
from mlir_resize.targets.cpu.network.layers.channels_last import ChannelsLast
from mlir_resize.targets.cpu.network.layers.weighted import Weighted
from mlir_resize.targets.cpu.network.maps import Map
from resize_core.failure import MatchFailure

LAYERS: tuple[tuple[type, Callable[[Network, Node, Any], bool]], ...] = (
    (records.Convolution, transposed.take),
    (records.Convolution, windows.take_depthwise),
    (records.Convolution, grouped.take),
    (records.Convolution, stem.take),
    (records.Convolution, integers.take),
    (records.Convolution, winograd.take),
    (records.Convolution, product.take),
    (records.Pool, windows.take_pool),
    (records.Mean, mean.take),
    (records.Extremum, labels.take),
    (records.Quantiser, lookups.take_dequantiser),
    (records.Quantiser, lookups.take),
    (records.Quantiser, elementwise.take),
    (records.Elementwise, lookups.take),
    (records.Elementwise, elementwise.take),
    (records.Resizing, views.take_resize),
    (records.Transpose, tokens.take_transpose),
    (records.Reshape, tokens.take_flattening),
    (records.Concat, views.take_concat),
    (records.Split, views.take_split),
    (records.Slice, views.take_slice),
)
"""A function gives false to pass the node on to the next row, and raises why no row can take it."""


def networks_in(graph: Graph, machine: Machine, form: str) -> Iterator[Network]:
    """One for each function, with only the members that pay. No node is claimed yet."""
    in_bodies = (each for each in graph.nodes if each.block.owner.operation.name == "func.func")
    for block, nodes in groupby(in_bodies, lambda node: node.block):
        network = Network(machine, form)
        for node in nodes if len(block.region.blocks) == 1 else ():
            rows = () if node in network.taken else LAYERS
            try:
                any(take(network, node, node.record) for kind, take in rows if node.find(kind))
                network.waiting.pop(node, lambda: None)()
            except MatchFailure as failure:
                network.reasons[node] = str(failure)
        network.members = _paying(network.members)
        yield from [network] if network.members else ()


def _paying(members: list[Member]) -> list[Member]:
    """The members of the connected networks that are worth the transposes at their ends."""
    networks: dict[Map, list[Member]] = {}
    for member in members:
        read = (networks[each.map] for each in member.layer.reads if each.map in networks)
        joined = [member, *chain.from_iterable({id(each): each for each in read}.values())]
        networks |= dict.fromkeys((each.layer.result for each in joined), joined)

    def pays(network: list[Member]) -> bool:
        weights = [x.layer.weights for x in network if isinstance(x.layer, Weighted)]
        is_deep = any(min(each.shape[:2]) >= costs.DEEP_CHANNELS for each in weights)
        # Labels and tokens need no transpose of ours, and spare the model one.
        has_free_end = any(x.layer.is_export or isinstance(x.layer, ChannelsLast) for x in network)
        return is_deep or has_free_end or len(weights) >= costs.FEWEST_CONNECTED

    kept = {key for key, each in {id(x): x for x in networks.values()}.items() if pays(each)}
    return [each for each in members if id(networks[each.layer.result]) in kept]


def read_in_place(graph: Graph, machine: Machine | None) -> set[Node]:
    """The nodes that would lie in networks, behind enough convolutions to be worth one anyway."""
    found, before = set[Node](), dict[Map, set[Map]]()
    for network in networks_in(graph, machine, "auto") if machine else ():
        for member in network.members:
            layer = member.layer
            weighted = [x for piece in layer.reads for x in before.get(piece.map, ())]
            before[layer.result] = {
                *weighted[: costs.FEWEST_CONNECTED],
                *[layer.result] * bool(layer.form),
            }
            found.update(member.nodes)
        for node in network.views:
            pieces = network.placements[node.output].pieces
            if max(len(before.get(x.map, ())) for x in pieces) >= costs.FEWEST_CONNECTED - 1:
                found.add(node)
    return found
