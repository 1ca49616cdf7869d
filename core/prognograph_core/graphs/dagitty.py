"""Read dagitty's model code."""

import re
from collections import deque
from itertools import islice, product

from prognograph_core.errors import InputError, LimitError, quoted
from prognograph_core.graphs.edges import Edge
from prognograph_core.graphs.graph import CausalGraph, check_graph_size

_TOKEN = re.compile(r'"(?:\\"|[^"])*+"|<->|->|<-|--|[\w.]+|\S', re.S)
_NAME = re.compile(r'".+"|[\w.]+', re.S)
_ARROWS = ("->", "<-", "--", "<->")
_UNOBSERVED = {"latent", "unobserved", "l", "u"}
_SELECTED = {"selected", "s"}
_KINDS = ("dag", "pdag", "digraph", "graph")
# dagitty allows no node these names, and its own advice is to give them as a label.
RESERVED_NAMES = ("graph", "node")
_MAX_NESTING = 10
_MAX_TOKENS = 500_000


def parse_dagitty(text: str) -> CausalGraph:
    """`a <-> b` becomes an unobserved cause of both.

    >>> parse_dagitty("dag { x -> m -> y; x <-> y }").unobserved
    ('U(x, y)',)
    """
    return _Parser(text).graph()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens: deque[re.Match[str]] = deque()
        for token in _TOKEN.finditer(text):
            self._tokens.append(token)
            if token[0] == '"':
                raise InputError(f"the quotation mark on line {self._line(token)} is never closed")
            if len(self._tokens) > _MAX_TOKENS:
                raise LimitError(f"it is past the limit of {_MAX_TOKENS:,} names and symbols")
        self._nodes: dict[str, bool] = {}  # whether each is unobserved
        self._edges: list[Edge] = []
        self._selected: list[str] = []
        self._labels: dict[str, str] = {}

    def graph(self) -> CausalGraph:
        ahead = [token[0].lower() for token in islice(self._tokens, 4)]
        if ahead[:1] == ["strict"] and "{" in ahead[2:]:
            self._tokens.popleft()
            ahead.pop(0)
        if "{" in ahead[1:3] and ahead[0] in (*_KINDS, "mag", "pag") and ahead[1] not in _ARROWS:
            if ahead[0] not in _KINDS:
                raise self._expected("`dag {` or `pdag {`")
            self._tokens.popleft()
            if self._next != "{":
                self._name()
            self._block(depth=1)
        elif any(token[0] in _ARROWS for token in self._tokens):  # the braces may be left out
            self._statements(depth=1, end="")
        else:
            raise self._expected("`dag {` or `pdag {`")
        while self._skips(";"):
            pass
        if self._tokens:
            raise self._expected("the end of the file")
        label = {name: self._labels.get(name, name) for name in self._nodes}
        return CausalGraph.of(
            label.values(),
            (
                e.model_copy(update={"source": label[e.source], "target": label[e.target]})
                for e in self._edges
            ),
            unobserved=[label[name] for name, hidden in self._nodes.items() if hidden],
            selected=[label[name] for name in dict.fromkeys(self._selected)],
        )

    @property
    def _next(self) -> str:
        return self._tokens[0][0] if self._tokens else ""

    def _skips(self, *symbols: str) -> str:
        return self._tokens.popleft()[0] if self._next in symbols else ""

    def _block(self, depth: int) -> set[str]:
        """The nodes between a pair of braces."""
        if depth > _MAX_NESTING:
            raise LimitError(f"its braces are nested past the limit of {_MAX_NESTING}")
        if not self._skips("{"):
            raise self._expected("`{`")
        named = self._statements(depth, end="}")
        self._tokens.popleft()
        return named

    def _statements(self, depth: int, end: str) -> set[str]:
        named: set[str] = set()
        while self._next != end:
            after = self._tokens[1][0] if len(self._tokens) > 1 else ""
            if after == "=":
                self._option()
            elif (self._next, after) == ("graph", "["):
                self._tokens.popleft()
                self._attributes()
            elif not self._skips(";", ","):
                named |= self._statement(depth)
        return named

    def _statement(self, depth: int) -> set[str]:
        left = self._operand(depth)
        named = set(left)
        is_edge = self._next in _ARROWS
        while arrow := self._skips(*_ARROWS):
            right = self._operand(depth)
            check_graph_size(len(self._nodes), len(self._edges) + len(left) * len(right))
            for a, b in product(sorted(left), sorted(right)):
                self._join(a, arrow, b)
            left = right
            named |= right
        attributes = self._attributes()
        if not is_edge:
            if _UNOBSERVED & attributes.keys():
                self._nodes |= dict.fromkeys(named, True)
            if _SELECTED & attributes.keys():
                self._selected += sorted(named)
            if attributes.get("label") in RESERVED_NAMES:
                self._labels |= dict.fromkeys(named, attributes["label"])
        return named

    def _attributes(self) -> dict[str, str]:
        attributes = {}
        if self._skips("["):
            while not self._skips("]"):
                if not self._skips(",", ";", "-"):  # as in 1e-3, whose exponent is a word of its own
                    key, value = self._option()
                    attributes[key.lower()] = value
        return attributes

    def _operand(self, depth: int) -> set[str]:
        if self._next == "{":
            return self._block(depth + 1)
        name = self._name()
        self._nodes.setdefault(name, False)
        return {name}

    def _join(self, a: str, arrow: str, b: str) -> None:
        if arrow == "<->":
            cause = f"U({', '.join(sorted([a, b]))})"
            self._nodes[cause] = True
            self._edges += [Edge(source=cause, target=a), Edge(source=cause, target=b)]
        else:
            source, target = (b, a) if arrow == "<-" else (a, b)
            self._edges.append(Edge(source=source, target=target, directed=arrow != "--"))

    def _option(self) -> tuple[str, str]:
        key = self._name()
        if not self._skips("="):
            return key, ""
        self._skips("-")
        return key, "" if self._skips('""') else self._name()

    def _name(self) -> str:
        if not _NAME.fullmatch(self._next):
            raise self._expected("a name")
        token = self._tokens.popleft()[0]
        # A backslash escapes only a quotation mark or a line's end.
        return re.sub(r'\\(?:(")|[\r\n]+)', r"\1", token[1:-1]) if token[0] == '"' else token

    def _expected(self, what: str) -> InputError:
        found = (
            f"line {self._line(self._tokens[0])} has {quoted(self._next)}"
            if self._tokens
            else "the file ends"
        )
        return InputError(f"expected {what}, but {found}")

    def _line(self, token: re.Match[str]) -> int:
        return self._text.count("\n", 0, token.start()) + 1
