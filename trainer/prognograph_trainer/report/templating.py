"""The templates, which escape all that is put into them."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from prognograph_core.errors import printable
from prognograph_core.graphs.edges import BASIS_WORDS
from prognograph_core.intervals import METRIC_NAMES, percent, rounded
from prognograph_core.pages import Page
from prognograph_core.scoring.bands import threshold_name

_ENVIRONMENT = Environment(
    loader=PackageLoader("prognograph_trainer.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {
    "share": percent,
    "count": "{:,}".format,
    "rounded": rounded,
    "printable": printable,
    "threshold": threshold_name,
}
_ENVIRONMENT.globals |= {"zip": zip, "metric_names": METRIC_NAMES, "basis_words": BASIS_WORDS}


def render(template: str, **values: object) -> Page:
    return Page(_ENVIRONMENT.get_template(template).render(**values))
