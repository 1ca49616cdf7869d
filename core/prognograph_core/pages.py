"""A self-contained HTML page, as every report is."""

from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from prognograph_core.documents import replacing

_NOTEBOOK_STYLE = "width: 100%; height: 720px; border: 0"


@dataclass(frozen=True)
class Page:
    """A report. It draws itself in a notebook, and `html` is its text."""

    html: str = field(repr=False)

    def save(self, path: Path | str) -> None:
        """Write it to `path`, a file that any browser opens."""
        with replacing(path) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # In a frame, or the page's style would spread to the notebook.
        return f'<iframe sandbox style="{_NOTEBOOK_STYLE}" srcdoc="{escape(self.html)}"></iframe>'
