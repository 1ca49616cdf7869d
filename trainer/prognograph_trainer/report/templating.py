"""The templates, which escape all that is put into them."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from prognograph_trainer.report import wording


@cache
def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("prognograph_trainer.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"interval": wording.with_interval, "share": wording.share, "count": "{:,}".format}
    environment.globals |= {"zip": zip}
    return environment.get_template(name)
