"""Draw a graph as SVG, with each edge's stability shown."""

import unicodedata
from collections.abc import Collection, Sequence
from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

from prognograph_core.errors import printable
from prognograph_core.graphs.edges import BASIS_WORDS, Arrow, Edge, as_pdag
from prognograph_core.graphs.layout import Layout, lay_out

_LONGEST_LABEL = 24
_NODE_HEIGHT = 24
_LAYER_HEIGHT = 80
_HEAD = 7
_SURE, _UNSURE, _OUTCOME = "#27496d", "#c05600", "#8c1d2f"


def draw(
    names: Sequence[str], among: Sequence[Edge], outcome: str | None, unobserved: Collection[str]
) -> str:
    """Some nodes and the edges among them. Pointing at a node picks out its edges."""
    # An undirected edge is laid out in a direction that closes no cycle.
    arrows = {(names[a], names[b]) for a, b in as_pdag(names, among).some_dag().arrows()}
    edges = {
        (e.source, e.target) if (e.source, e.target) in arrows else (e.target, e.source): e for e in among
    }
    labels = {name: _label(name) for name in names}
    widths = {name: _width(label) for name, label in labels.items()}
    layout = lay_out(widths, list(edges))
    width = round(layout.width)
    height = (layout.layers - 1) * _LAYER_HEIGHT + _NODE_HEIGHT + 4
    root = _add(
        None,
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 -2 {width} {height}",
        width=width,
        height=height,
        role="img",
        aria_label="Causal graph",
        font_family="Helvetica, Arial, sans-serif",
        font_size=13,
        text_anchor="middle",
    )
    number = {name: index for index, name in enumerate(names)}
    picked = ",".join(f"svg:has(.node.n{index}:hover) .edge:not(.n{index})" for index in number.values())
    SubElement(root, "style").text = picked + "{opacity:.07}"
    ends = _ends(layout, widths)
    for arrow, edge in edges.items():
        group = _add(root, "g", **{"class": f"edge n{number[arrow[0]]} n{number[arrow[1]]}"})
        _draw_edge(group, edge, ends[arrow], layout.routes[arrow][0][1])
    for name, (x, layer) in layout.nodes.items():
        group = _add(root, "g", **{"class": f"node n{number[name]}"})
        y = layer * _LAYER_HEIGHT
        fill, ink = (_OUTCOME, "#fff") if name == outcome else ("#f1f5f9", "#111")
        SubElement(group, "title").text = printable(name)
        box = {"x": x - widths[name] / 2, "y": y, "width": widths[name], "height": _NODE_HEIGHT}
        dashes = {"stroke_dasharray": "3 3"} if name in unobserved else {}
        _add(group, "rect", **box, **dashes, rx=5, fill=fill, stroke="#64748b")
        _add(group, "text", x=x, y=y + 16.5, fill=ink).text = labels[name]
    return tostring(root, encoding="unicode")


def _draw_edge(group: Element, edge: Edge, across: list[float], layer: int) -> None:
    found, this_way = edge.drawn_stabilities
    colour = _SURE if edge.is_settled else _UNSURE
    group.set("opacity", f"{0.35 + 0.6 * found:.2f}")
    facts = [] if edge.stability is None else [f"found in {found:.0%} of resamples"]
    if not edge.directed:
        facts.append("direction not settled")
    elif edge.basis:
        facts.append(f"direction from {BASIS_WORDS[edge.basis]}")
    elif facts:
        facts.append(f"pointing this way in {this_way:.0%}")
    ends = f"{edge.source} {'→' if edge.directed else '—'} {edge.target}"
    SubElement(group, "title").text = printable(f"{ends}: {', '.join(facts)}" if facts else ends)
    path = [f"M{across[0]:.1f} {layer * _LAYER_HEIGHT + _NODE_HEIGHT}"]
    last = layer + len(across) - 1
    for upper, (start, end) in enumerate(pairwise(across), layer):
        top, bottom = upper * _LAYER_HEIGHT + _NODE_HEIGHT, (upper + 1) * _LAYER_HEIGHT
        bottom -= _HEAD * (upper + 1 == last and edge.directed)
        middle = (top + bottom) / 2
        path.append(f"V{top}C{start:.1f} {middle} {end:.1f} {middle} {end:.1f} {bottom}")
    dashes = "none" if edge.is_stable else "4 3"
    _add(
        group,
        "path",
        d="".join(path),
        fill="none",
        stroke=colour,
        stroke_width=0.8 + 1.2 * found,
        stroke_dasharray=dashes,
    )
    if edge.directed:
        _add(group, "path", d=f"M{across[-1]:.1f} {last * _LAYER_HEIGHT}l-3.5 -{_HEAD}h7z", fill=colour)


def _ends(layout: Layout, widths: dict[str, float]) -> dict[Arrow, list[float]]:
    """Each route's places across, with the ends at a node spread along its side in the order of arrival."""
    across = {arrow: [x for x, _ in route] for arrow, route in layout.routes.items()}
    for side, end, beside in ((0, 0, 1), (1, -1, -2)):
        meeting: dict[str, list[tuple[float, Arrow]]] = {}
        for arrow, route in layout.routes.items():
            meeting.setdefault(arrow[side], []).append((route[beside][0], arrow))
        for name, arrows in meeting.items():
            step = min(12, (widths[name] - 8) / len(arrows))
            for index, (_, arrow) in enumerate(sorted(arrows)):
                across[arrow][end] += step * (index - (len(arrows) - 1) / 2)
    return across


def _add(parent: Element | None, tag: str, **attributes: object) -> Element:
    values = {
        key.replace("_", "-"): f"{v:.1f}" if isinstance(v, float) else str(v) for key, v in attributes.items()
    }
    return Element(tag, values) if parent is None else SubElement(parent, tag, values)


def _label(name: str) -> str:
    """A long name keeps both ends, where names of one family differ."""
    name = printable(name)
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}"


def _width(label: str) -> float:
    """A generous guess, as no font is at hand to measure."""
    wide = (
        13 if c in "mwMW…%@" or unicodedata.east_asian_width(c) in "WF" else 10 if c.isupper() else 7.4
        for c in label
    )
    return max(sum(wide) + 14, 48.0)
