"""Read `--do` and `--given`."""

import math
import re
from collections.abc import Iterator

from prognograph_cli.options import items
from prognograph_core.columns.cells import NUMBER, Cell
from prognograph_core.errors import InputError, quoted
from prognograph_core.whatif.questions import Between, Condition


def settings_of(uses: list[str] | None) -> dict[str, Cell]:
    settings = {}
    for name, sign, text in _parts(uses):
        if sign != "=" or name in settings:
            raise InputError(f"--do takes each column once, as {name}=VALUE")
        settings[name] = _cell(text)
    return settings


def conditions_of(uses: list[str] | None) -> dict[str, Condition]:
    conditions: dict[str, Condition] = {}
    for name, sign, text in _parts(uses):
        earlier = conditions.get(name, Between())
        cell = _cell(text)
        if not isinstance(earlier, Between) or (sign == "=" and name in conditions):
            raise InputError(f"--given has {quoted(name)} twice: write several levels as {name}=a|b")
        if sign == "=":
            conditions[name] = [*map(_cell, text.split("|"))] if "|" in text else cell
        elif not isinstance(cell, float):
            raise InputError(f"--given compares {quoted(name)} with something other than a number")
        elif sign[0] == ">":
            conditions[name] = earlier._replace(low=cell if sign == ">=" else math.nextafter(cell, math.inf))
        else:
            conditions[name] = earlier._replace(
                high=cell if sign == "<=" else math.nextafter(cell, -math.inf)
            )
    return conditions


def _parts(uses: list[str] | None) -> Iterator[tuple[str, str, str]]:
    for item in items(uses):
        name, *rest = re.split(r"(>=|<=|[=<>])", item, maxsplit=1)
        if not rest or name.endswith("!"):
            raise InputError(f"write {quoted(item)} as COLUMN=VALUE, or compare a number with <, <=, > or >=")
        yield name.strip(), rest[0], rest[1].strip()


def _cell(text: str) -> Cell:
    return float(text) if NUMBER.fullmatch(text.strip()) else text
