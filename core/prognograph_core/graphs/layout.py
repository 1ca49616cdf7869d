"""Place a graph's nodes in layers, causes above effects, by Sugiyama's method."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np

from prognograph_core.graphs.edges import Arrow

type Point = tuple[float, int]  # across, and the layer

_NODE_GAP = 16
_LINE_GAP = 9
_SWEEPS = 12
# The widest that a layer's nodes may be together, so that the page need not shrink the text.
_LAYER_WIDTH = 720


@dataclass(frozen=True)
class Layout:
    """A route has a point in every layer that it meets, so that it passes between the nodes."""

    nodes: dict[str, Point]
    routes: dict[Arrow, list[Point]]
    width: float
    layers: int


def lay_out(widths: Mapping[str, float], arrows: list[Arrow]) -> Layout:
    """`widths` has every node. The arrows form no cycle."""
    layer_of: dict[Hashable, int] = dict(_layers(widths, arrows).items())
    chains: dict[Arrow, list[Hashable]] = {}
    for source, target in arrows:
        bends = {(source, target, layer): layer for layer in range(layer_of[source] + 1, layer_of[target])}
        layer_of |= bends.items()
        chains[source, target] = [source, *bends, target]
    links: nx.DiGraph[Hashable] = nx.DiGraph([pair for chain in chains.values() for pair in pairwise(chain)])
    links.add_nodes_from(layer_of)
    layers: list[list[Hashable]] = [[] for _ in range(max(layer_of.values()) + 1)]
    for item, layer in layer_of.items():
        layers[layer].append(item)
    room = {item: widths[item] + _NODE_GAP if isinstance(item, str) else _LINE_GAP for item in layer_of}
    width = max(sum(room[item] for item in layer) for layer in layers)
    across = _across(layers, links, room, width)
    return Layout(
        {name: (across[name], layer_of[name]) for name in widths},
        {arrow: [(across[item], layer_of[item]) for item in chain] for arrow, chain in chains.items()},
        width,
        len(layers),
    )


def _layers(widths: Mapping[str, float], arrows: list[Arrow]) -> dict[str, int]:
    """Each node goes below its causes, then down to just above its effects if that shortens more edges."""
    digraph: nx.DiGraph[str] = nx.DiGraph(arrows)
    order = list(nx.topological_sort(digraph))
    layer_of = {}
    filled = np.zeros(2 * len(widths) + 1)

    def assign(name: str, highest: int, step: int = 1) -> None:
        layer = highest
        while filled[layer] and filled[layer] + widths[name] > _LAYER_WIDTH:
            layer += step
        layer_of[name] = layer
        filled[layer] += widths[name] + _NODE_GAP

    for name in order:
        assign(name, max((layer_of[parent] + 1 for parent in digraph.pred[name]), default=0))
    for name in reversed(order):
        if len(digraph.succ[name]) > len(digraph.pred[name]):
            filled[layer_of[name]] -= widths[name] + _NODE_GAP
            assign(name, min(layer_of[child] for child in digraph.succ[name]) - 1, step=-1)
    bottom = max(layer_of.values(), default=-1) + 1
    for name in widths:
        if name not in digraph:
            assign(name, bottom)
    used = sorted(set(layer_of.values()))
    return {name: used.index(layer) for name, layer in layer_of.items()}


def _across(
    layers: list[list[Hashable]], links: nx.DiGraph[Hashable], room: Mapping[Hashable, float], width: float
) -> dict[Hashable, float]:
    """Sweep down and up, moving each item towards its neighbours. The sweep with fewest crossings wins."""
    across = {item: width / 2 for layer in layers for item in layer}

    def settle(
        layer: list[Hashable], sides: list[Mapping[Hashable, Mapping[Hashable, object]]], sort: bool
    ) -> None:
        pulls = {
            item: [across[other] for side in sides for other in side[item]] or [across[item]]
            for item in layer
        }
        wanted = {item: sum(pull) / len(pull) for item, pull in pulls.items()}
        if sort:
            layer.sort(key=wanted.__getitem__)
        sizes = np.array([room[item] for item in layer])
        packed = sizes.cumsum() - sizes / 2
        slack = np.array([wanted[item] for item in layer]) - packed
        # Slack that never falls from left to right keeps the items apart.
        even = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
        across.update(zip(layer, (packed + even.clip(0, width - sizes.sum())).tolist(), strict=True))

    def crossings() -> int:
        count = 0
        for layer in layers[:-1]:
            ends = np.array(
                [
                    across[other]
                    for item in layer
                    for other in sorted(links.succ[item], key=across.__getitem__)
                ]
            )
            count += int(np.triu(ends[:, None] > ends).sum())
        return count

    best = dict(across)
    fewest = np.inf
    for sweep in range(_SWEEPS):
        for layer in layers[:: 1 if sweep % 2 == 0 else -1]:
            settle(layer, [links.succ if sweep % 2 else links.pred], sort=True)
        if (count := crossings()) < fewest:
            best = dict(across)
            fewest = count
    across.update(best)
    for layer in [*layers, *layers[::-1]] * 3:
        layer.sort(key=across.__getitem__)
        settle(layer, [links.pred, links.succ], sort=False)
    return across
