"""Keeps random ops in eager's order, so that a seed gives the same numbers."""

import heapq
from collections.abc import Iterator
from typing import Any

import torch


def between_random_ops(graph: Any, chosen: set[Any]) -> Iterator[set[Any]]:
    """A part that reached across a random op could need its result before an earlier one's."""
    run: set[Any] = set()
    for node in graph.nodes:
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            yield run
            run = set()
        run |= {node} & chosen
    yield run


def restore(graph: Any, places: dict[str, int]) -> None:
    """Fusing sorts the graph anew. This puts each node that it kept back among the `places`."""
    nodes, output = [node for node in graph.nodes if node.op != "output"], graph.output_node()
    waiting = {node: len(node.all_input_nodes) for node in nodes}
    numbers = {node: number for number, node in enumerate(nodes)}

    def entry(node: Any) -> tuple[int, int]:
        # A part, and whatever takes its results apart, runs as soon as its inputs are there.
        return -2 if node.op == "placeholder" else places.get(node.name, -1), numbers[node]

    ready = sorted(entry(node) for node in nodes if not waiting[node])
    while ready:
        output.prepend(node := nodes[heapq.heappop(ready)[1]])
        for user in node.users.keys() - {output}:
            waiting[user] -= 1
            if not waiting[user]:
                heapq.heappush(ready, entry(user))
