"""Partly directed acyclic graphs, and the classes of graphs that data cannot tell apart.

A set of nodes is an integer with one bit for each.
"""

from collections.abc import Iterable, Sequence


def bitset(nodes: Iterable[int]) -> int:
    return sum(1 << node for node in {int(node) for node in nodes})


def members_of(mask: int) -> list[int]:
    nodes = []
    while mask:
        nodes.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return nodes


class Pdag:
    """Nodes are numbers, and each has its sets of `parents`, `children` and undirected `neighbours`."""

    def __init__(
        self, size: int, arrows: Iterable[Sequence[int]] = (), lines: Iterable[Sequence[int]] = ()
    ) -> None:
        self.parents = [0] * size
        self.children = [0] * size
        self.neighbours = [0] * size
        for source, target in arrows:
            self.orient(source, target)
        for a, b in lines:
            self.neighbours[a] |= 1 << b
            self.neighbours[b] |= 1 << a

    def __len__(self) -> int:
        return len(self.parents)

    def copy(self) -> Pdag:
        copy = Pdag(0)
        copy.parents = self.parents[:]
        copy.children = self.children[:]
        copy.neighbours = self.neighbours[:]
        return copy

    def arrows(self) -> list[tuple[int, int]]:
        return [(node, child) for node, mask in enumerate(self.children) for child in members_of(mask)]

    def lines(self) -> list[tuple[int, int]]:
        return [(a, b) for a, mask in enumerate(self.neighbours) for b in members_of(mask >> a << a)]

    def adjacent(self, node: int) -> int:
        return self.parents[node] | self.children[node] | self.neighbours[node]

    def is_clique(self, nodes: int) -> bool:
        return all(not nodes & ~self.adjacent(node) & ~(1 << node) for node in members_of(nodes))

    def remove(self, a: int, b: int) -> None:
        for sets in (self.parents, self.children, self.neighbours):
            sets[a] &= ~(1 << b)
            sets[b] &= ~(1 << a)

    def orient(self, source: int, target: int) -> None:
        """In place of any edge between the two."""
        self.remove(source, target)
        self.children[source] |= 1 << target
        self.parents[target] |= 1 << source

    def reached(self, node: int, along_lines: bool = False, avoiding: int = 0) -> int:
        """The node's descendants, or with `along_lines`, those that might be."""
        reached = 0
        front = 1 << node
        while front:
            onwards = 0
            for member in members_of(front):
                onwards |= self.children[member] | (self.neighbours[member] if along_lines else 0)
            front = onwards & ~reached & ~avoiding
            reached |= front
        return reached

    def may_orient(self, source: int, target: int) -> bool:
        """Whether that would close no cycle."""
        return not self.reached(target) >> source & 1

    def close(self) -> None:
        """Orient what Meek's rules force. An edge that they force both ways stays undirected."""
        while forced := [
            (source, target)
            for a, b in self.lines()
            for source, target in ((a, b), (b, a))
            if self.forces(source, target)
            and not (self.forces(target, source) and self.may_orient(target, source))
        ]:
            changed = False
            for source, target in forced:
                if self.may_orient(source, target):
                    self.orient(source, target)
                    changed = True
            if not changed:
                return

    def equivalence_class(self) -> Pdag:
        """Of a DAG: an edge stays directed if every DAG with the same independences agrees on it."""
        pattern = self.copy()
        for source, target in self.arrows():
            if not self.parents[target] & ~self.adjacent(source) & ~(1 << source):
                pattern.remove(source, target)
                pattern.neighbours[source] |= 1 << target
                pattern.neighbours[target] |= 1 << source
        pattern.close()
        return pattern

    def extension(self, strict: bool = True) -> Pdag | None:
        """A DAG with these arrows and no new collider, by Dor and Tarsi's method, if there is one.

        Unless `strict`, it takes a new collider where it must.
        """
        dag = self.copy()
        left = (1 << len(self)) - 1

        def can_be_last(node: int) -> bool:
            others = self.adjacent(node) & left
            return all(
                not others & ~self.adjacent(neighbour) & ~(1 << neighbour)
                for neighbour in members_of(self.neighbours[node] & left)
            )

        while left:
            sinks = [node for node in members_of(left) if not self.children[node] & left]
            before = left
            for node in sinks:
                if can_be_last(node) or (not strict and left == before and node == sinks[-1]):
                    for neighbour in members_of(self.neighbours[node] & left):
                        dag.orient(neighbour, node)
                    left &= ~(1 << node)
            if left == before:
                return None
        return dag

    def some_dag(self) -> Pdag:
        dag = self.extension(strict=False)
        assert dag is not None, "the arrows form a cycle"
        return dag

    def forces(self, source: int, target: int) -> bool:
        """Whether one of Meek's rules directs the undirected edge between the two this way."""
        apart = ~self.adjacent(target)
        if self.parents[source] & apart or self.children[source] & self.parents[target]:
            return True
        between = self.neighbours[source] & self.parents[target]
        return not self.is_clique(between) or any(
            self.parents[middle] & self.neighbours[source] & apart & ~(1 << target)
            for middle in members_of(self.adjacent(source) & self.parents[target])
        )
