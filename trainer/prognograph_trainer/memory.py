"""How much memory this process may still take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class _Layout(NamedTuple):
    mount: str
    limit: str
    usage: str
    cache: tuple[str, ...]  # counted as used, but given up on demand


_CGROUP_V2 = _Layout("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file"))
_CGROUP_V1 = _Layout(
    "sys/fs/cgroup/memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)


def free_bytes(root: Path = Path("/")) -> int:
    """The machine's, or less under the limit of a container or a batch job, which psutil does not see."""
    free = [psutil.virtual_memory().available]
    for folder, layout in _control_groups(root):
        with suppress(FileNotFoundError):
            if (limit := (folder / layout.limit).read_text().strip()) != "max":
                counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                cache = sum(int(counts.get(name, 0)) for name in layout.cache)
                free.append(int(limit) - int((folder / layout.usage).read_text()) + cache)
    return int(min(free))


def _control_groups(root: Path) -> Iterator[tuple[Path, _Layout]]:
    """This process's and those above it, since any of them may hold the limit. Only Linux has them."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            layout = _CGROUP_V1 if controllers else _CGROUP_V2
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                yield root / layout.mount / level, layout
