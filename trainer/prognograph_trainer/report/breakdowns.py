"""Results year by year and subgroup by subgroup."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from prognograph_core.bundles.manifest import Manifest
from prognograph_trainer.cohort import Cohort
from prognograph_trainer.cohort.names import names_demographic
from prognograph_trainer.evaluation import Evaluation
from prognograph_trainer.statistics.sampling import Mask, bands_of

# Nothing is said of fewer patients, who could be recognised.
MIN_SHOWN_PATIENTS = 10
_MAX_BANDS = 12
_FLAGS = ("no", "yes")
_IMPORTANT_INPUTS = 2


class Part(NamedTuple):
    """Some of the patients."""

    name: str
    evaluation: Evaluation


def by_year(cohort: Cohort, evaluation: Evaluation | None) -> list[Part]:
    if cohort.years is None or evaluation is None:
        return []
    return _parts(evaluation, ((f"{year:g}", cohort.years == year) for year in np.unique(cohort.years)))


def by_subgroup(manifest: Manifest, cohort: Cohort, evaluation: Evaluation) -> dict[str, list[Part]]:
    """Those asked for; age, sex and race, by their columns' names; and the inputs that matter most."""
    important = list(manifest.importance)[:_IMPORTANT_INPUTS]
    shown = {
        column.title: (_largest(bands_of(column, cells, _FLAGS)))
        for column, cells in cohort.predictors
        if names_demographic(column.name) or column.name in important
    }
    asked = {column.title: list(bands_of(column, cells, _FLAGS)) for column, cells in cohort.subgroups}
    return {title: _parts(evaluation, bands) for title, bands in (asked | shown | asked).items()}


def by_setting(cohort: Cohort, evaluation: Evaluation) -> list[Part]:
    """Each year, and each site or other subgroup that was asked for, under its whole name."""
    sections = {str(cohort.study.year): by_year(cohort, evaluation)}
    sections |= {
        column.title: _parts(evaluation, bands_of(column, cells, _FLAGS))
        for column, cells in cohort.subgroups
    }
    return titled(sections)


def titled(sections: Mapping[str, list[Part]]) -> list[Part]:
    return [Part(f"{title}: {name}", part) for title, parts in sections.items() for name, part in parts]


def _largest(bands: Iterable[tuple[str, Mask]]) -> list[tuple[str, Mask]]:
    bands = list(bands)
    kept = np.argsort([-rows.sum() for _, rows in bands], kind="stable")[:_MAX_BANDS]
    return [bands[index] for index in sorted(kept)]


def _parts(evaluation: Evaluation, bands: Iterable[tuple[str, Mask]]) -> list[Part]:
    parts = (Part(name, evaluation.subgroup(rows)) for name, rows in bands)
    return [part for part in parts if part.evaluation.outcome.sample.patients_among() >= MIN_SHOWN_PATIENTS]
