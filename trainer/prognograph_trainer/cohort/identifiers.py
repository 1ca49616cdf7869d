"""Tell identifiers and dates, which only mislead a model, from measurements."""

import re

import numpy as np

from prognograph_core.columns.cells import Floats, Values

_IDENTIFIER_NAME = re.compile(
    r"(^|_)(ids?|pid|mrn|uuid|seqn|identifier)$"
    r"|(^|_)(patient|pat|pt|subject|u?subj|person|participant|record|case|encounter|visit|nhs)_?(id|nbr|no|num|number|key)$"
    r"|^(patient|subject|participant)$"
)
_MIN_IDENTIFIERS = 20
_MAX_ROWS_FOR_EACH = 50
# In days since 1900 or 1960, or written as 20240131.
_MIN_DATE_NUMBER = 3000


def looks_like_identifier(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(_words(name)))


def is_named_identifier(name: str, values: Values) -> bool:
    """By its name and its many values. A code such as `admission_type_id` has few."""
    if not looks_like_identifier(name):
        return False
    if isinstance(values, np.ndarray):
        values = values[~np.isnan(values)]
        if not _are_whole(values):
            return False
    return len(set(values)) >= max(_MIN_IDENTIFIERS, len(values) / _MAX_ROWS_FOR_EACH)


def is_serial(present: Floats) -> bool:
    """Whether these are distinct whole numbers that rise, or lie too close never to repeat by chance."""
    if not _are_whole(present) or len(np.unique(present)) < len(present):
        return False
    expected_repeats = len(present) ** 2 / (2 * np.ptp(present))
    return bool(expected_repeats > 7 or (len(present) >= _MIN_IDENTIFIERS and np.all(np.diff(present) > 0)))


def are_dates(name: str, present: Floats) -> bool:
    if re.search(r"date(_|$)|(^|_)(dt|dob|datetime|timestamp)$", _words(name)):
        return bool(np.median(np.abs(present)) > _MIN_DATE_NUMBER)
    if not _are_whole(present):
        return False
    year, month, day = present // 10_000, present // 100 % 100, present % 100
    return bool(
        np.all((year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31))
    )


def _are_whole(present: Floats) -> bool:
    return bool(np.isfinite(present).all() and not np.any(present % 1))


def _words(name: str) -> str:
    """PatientID and "patient id" both become patient_id."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_")
