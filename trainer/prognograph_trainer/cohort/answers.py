"""The options that say how to read a table, as a knowledge file keeps them from one year to the next."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

_ADDED_TO = ("ignore", "categorical", "numeric", "allow", "missing")
_OF_THE_OUTCOME = ("time", "entry", "horizon", "event", "censored", "competing", "threshold")


def _as_list(given: object) -> object:
    items = given if isinstance(given, list | tuple) else [given]
    return [str(item) if isinstance(item, int | float) else item for item in items]


def _as_declarations(given: object) -> object:
    if not isinstance(given, Mapping):
        return _as_list(given)
    lists: Any = {name: _as_list(codes) for name, codes in given.items()}
    return [f"{name}={code}" for name, codes in lists.items() for code in codes or [""]]


_Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class Answers(BaseModel, frozen=True, extra="forbid"):
    """Each is the keyword of that name, but for the `labels` and `units` of columns."""

    outcome: str | None = None
    features: _Names = ()
    ignore: _Names = ()
    categorical: _Names = ()
    numeric: _Names = ()
    allow: _Names = ()
    missing: Annotated[tuple[str, ...], BeforeValidator(_as_declarations)] = ()
    time: str | None = None
    entry: str | None = None
    horizon: _Names = ()
    event: _Names = ()
    censored: _Names = ()
    competing: bool = False
    weight: str | None = None
    year: str | None = None
    group: str | None = None
    subgroups: _Names = ()
    threshold: _Names = ()
    treated: str | None = None
    control: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    codes: bool = False
    labels: dict[str, str] = {}
    units: dict[str, str] = {}

    def completing(self, outcome: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
        """The caller's options, whose lists are tuples, with these answers wherever those are silent."""
        options = dict(given)
        for name, value in given.items():
            if name in _ADDED_TO:
                options[name] = tuple(dict.fromkeys([*value, *getattr(self, name)]))
            elif (value is None or value is False or value == ()) and (
                name not in _OF_THE_OUTCOME or self.outcome in (None, outcome)
            ):
                options[name] = getattr(self, name)
        # One file serves models of several outcomes.
        if given.get("features"):
            options["ignore"] = given["ignore"]
        elif options.get("features"):
            options["features"] = tuple(
                name for name in self.features if name not in (outcome, *options["ignore"])
            )
            options["ignore"] = ()
        elif "ignore" in given and outcome not in given["ignore"]:
            options["ignore"] = tuple(name for name in options["ignore"] if name != outcome)
        return options
