"""A self-contained HTML page, as every report is."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape, unescape
from pathlib import Path
from typing import TYPE_CHECKING

from prognograph_core.documents import replacing

if TYPE_CHECKING:
    import pandas as pd

_NOTEBOOK_STYLE = "width: 100%; height: 720px; border: 0"
# The templates escape all text, so these can match nothing but their own markup.
_PARTS = re.compile(
    r"<(h[234]|summary)>(?P<heading>.*?)</\1>|<table>(?P<table>.*?)</table>"
    r"|(?P<figure><svg xmlns.*?</svg>)\s*(?=<figcaption|</div>)",
    re.S,
)
_ROW = re.compile(r"<tr.*?</tr>", re.S)
_CELL = re.compile(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", re.S)
_INTERVAL = r"^(\S+) \((\S+) to (\S+)\)$"
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Page:
    """A report. It draws itself in a notebook, and `html` is its text."""

    html: str = field(repr=False)

    def save(self, path: Path | str) -> None:
        """Write it to `path`, a file that any browser opens."""
        with replacing(path) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def export(self, folder: Path | str) -> list[Path]:
        """Write each table as CSV and each figure as SVG into `folder`, named for their headings."""
        from prognograph_core.tables import write_table

        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        written = []
        for name, markup in self._named_parts():
            written.append(folder / name)
            if name.endswith(".csv"):
                write_table(_frame_of(markup), folder / name)
            else:
                Page(markup).save(folder / name)
        return written

    def _named_parts(self) -> Iterator[tuple[str, str]]:
        heading = ""
        seen = Counter[tuple[str, str]]()
        for part in _PARTS.finditer(self.html):
            if part["heading"] is not None:
                heading = "-".join(re.findall(r"[^\W_]+", _text(part["heading"]).lower()))[:_LONGEST_NAME]
                continue
            suffix = "csv" if part["table"] else "svg"
            seen[heading, suffix] += 1
            repeat = f"_{seen[heading, suffix]}" if seen[heading, suffix] > 1 else ""
            yield f"{heading}{repeat}.{suffix}", part["table"] or part["figure"]

    def _repr_html_(self) -> str:
        # In a frame, or the page's style would spread to the notebook.
        return f'<iframe sandbox style="{_NOTEBOOK_STYLE}" srcdoc="{escape(self.html)}"></iframe>'


def _frame_of(table: str) -> pd.DataFrame:
    """A column of intervals becomes three."""
    import pandas as pd

    header, *rows = ([*map(_text, _CELL.findall(row))] for row in _ROW.findall(table))
    columns: dict[str, pd.Series] = {}
    for name, (_, cells) in zip(header, pd.DataFrame(rows, dtype=str).items(), strict=False):
        ends = cells.str.extract(_INTERVAL)
        if ends[0].notna().any() and (ends[0].notna() | ~cells.str.contains(r"\d")).all():
            columns |= {name: ends[0], f"{name}, low": ends[1], f"{name}, high": ends[2]}
        elif name:  # and not a bar
            columns[name] = cells
    return pd.DataFrame(columns) if rows else pd.DataFrame(columns=[*dict.fromkeys(header)])


def _text(markup: str) -> str:
    return " ".join(unescape(re.sub(r"<[^>]*>", "", markup)).split())
