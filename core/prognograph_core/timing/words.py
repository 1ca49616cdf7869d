"""A column's name as words, however an export spells it."""

import re
import unicodedata

_BOUNDARY = re.compile(
    r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])"
)


def words_of(name: str) -> str:
    """In lower case, with no accents.

    >>> words_of("SBPDay3"), words_of("Âge (years)")
    ('sbp day 3', 'age years')
    """
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return " ".join(_BOUNDARY.sub(" ", plain).lower().split())


def any_word(patterns: str) -> re.Pattern[str]:
    """Finds one of these patterns as whole words. In one, `_` is an optional space and `~` any letters."""
    either = "|".join(patterns.split()).replace("_", " ?").replace("~", "[a-z]*")
    return re.compile(rf"\b(?:{either})\b")
