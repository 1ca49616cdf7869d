"""The user's word on how to read a table, for what the file itself leaves open."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Reading:
    """`header_row` counts from 1. `codes` leaves Stata's and SPSS's value labels unapplied."""

    sheet: str | None = None
    header_row: int | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    codes: bool = False
