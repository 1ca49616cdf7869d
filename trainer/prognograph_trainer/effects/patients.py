"""The arm, the outcome and the covariates of each patient who has the first two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from prognograph_core.columns.cells import MIN_PATIENTS, Floats, Values, rows_of
from prognograph_core.columns.frames import frame_values
from prognograph_core.columns.study import Study
from prognograph_core.errors import InputError, OpenQuestion, OpenQuestionsError, listed, quoted
from prognograph_trainer.cohort import ColumnChoices, TypedTable
from prognograph_trainer.cohort.column_types import CONSTANT
from prognograph_trainer.cohort.outcome import Classes, Outcome, TimeToEvent, has_outcome, read_outcome
from prognograph_trainer.cohort.outcome.censoring import is_followed_to
from prognograph_trainer.cohort.outcome.follow_up_columns import (
    unnamed_entry,
    unnamed_follow_up,
    with_follow_up_columns,
)
from prognograph_trainer.cohort.outcome.reading import BeyondFollowUpError
from prognograph_trainer.cohort.preparation import Prepared, prepared
from prognograph_trainer.cohort.questions import guessed, provisionally
from prognograph_trainer.cohort.roles import Role, check_columns, groups_of
from prognograph_trainer.cohort.typed_table import SAME_AS, type_columns
from prognograph_trainer.effects.design import Design
from prognograph_trainer.effects.treatments import read_treatment
from prognograph_trainer.statistics.basis import Regressor
from prognograph_trainer.statistics.encoding import ColumnEncoder
from prognograph_trainer.statistics.imputation import impute
from prognograph_trainer.statistics.sampling import Mask, Rows, count_patients

type Covariates = list[tuple[str, Regressor]]
IMPUTATIONS = 5
_SWEEPS = 4
_ROWS_A_BAND, _MAX_BANDS = 100, 8
_MIN_GROUPS = 10
_MAX_SHARE_RARE = 0.25
_READ = (Role.OUTCOME, Role.TREATMENT, Role.FOLLOW_UP, Role.PREDICTOR)


@dataclass(frozen=True)
class Patients:
    """Arm 0 is the control, and arm 1 the main treatment. The arrays have the rows that `used` marks.

    With `doses`, the arms are bands of them. An outcome that is not known has a value that means nothing.
    """

    table: Prepared
    index: pd.Index  # of the caller's table
    design: Design
    study: Study
    used: Mask
    levels: tuple[str, ...]
    arms: Rows
    doses: Floats | None
    outcome: Outcome
    is_known: Mask

    @classmethod
    def of(cls, frame: pd.DataFrame, design: Design, covariates: Sequence[str], notes: list[str]) -> Patients:
        """`covariates` are all the columns that may be adjusted for."""
        patients = provisionally(
            lambda guesses: cls._read(frame, guessed(design, guesses), covariates)
        ).settled()
        notes += patients._notes()
        return patients

    @classmethod
    def _read(cls, frame: pd.DataFrame, design: Design, covariates: Sequence[str]) -> Patients:
        table = _prepared(frame, design, covariates)
        index = frame.index
        frame, study = table.tidy.frame, table.study
        columns = frame_values(frame, only=[design.treatment, design.outcome, *study.columns])
        levels, treatment, is_dose = read_treatment(design, columns[design.treatment])
        blank = np.zeros(len(frame), bool) if study.time else ~has_outcome(design.outcome, columns, study)
        columns[design.outcome] = _filled(columns[design.outcome], blank)
        kind: Any = "number" if design.outcome in design.numeric else "event or number"
        outcome, used, study, _ = read_outcome(
            design.outcome,
            columns,
            study,
            kind,
            None,
            np.isnan(treatment) | table.spare,
            table.grouping,
            design.outcome in design.allow,
        )
        if isinstance(outcome, TimeToEvent):
            first = _first_rows(
                outcome, treatment[used], columns.get(study.patient or ""), used, design, study
            )
            outcome = outcome.take(first)
            used[used] = first
        elif isinstance(outcome, Classes):
            event_free = used.copy()
            event_free[used] = blank[used] | (outcome.values == 0)
            skipped = {design.treatment, design.outcome, *design.ignore, *study.columns}
            if name := unnamed_follow_up(frame, design.outcome, event_free, skipped):
                text = (
                    f"{quoted(name)} seems to be the length of follow-up, and an arm that is followed for "
                    "longer has more events: pass it to `time=` with a `horizon=`. If it is something "
                    "else, or everyone's outcome is known, pass it to `ignore=`"
                )
                raise OpenQuestionsError(OpenQuestion(name, text))
        doses = treatment[used] if is_dose else None
        arms = treatment[used].astype(np.intp) if doses is None else _bands(doses)
        patients = cls(table, index, design, study, used, levels, arms, doses, outcome, ~blank[used])
        patients._check()
        return patients

    @property
    def weights(self) -> Floats:
        return self.outcome.sampling_weights

    def _check(self) -> None:
        if self.study.group and self.outcome.sample.group_count < _MIN_GROUPS:
            raise InputError(
                f"`group=` needs {_MIN_GROUPS} groups: adjust for {quoted(self.study.group)} instead"
            )
        for arm, level in enumerate(self.levels if self.doses is None else ()):
            if (
                count_patients(self.is_known & (self.arms == arm), self.outcome.sample.patients)
                < MIN_PATIENTS
            ):
                name = self.design.treatment
                text = (
                    f"an arm of {quoted(name)} has under {MIN_PATIENTS} patients with an outcome: merge it "
                    "with another, or pass it to `missing=`"
                )
                raise OpenQuestionsError(OpenQuestion(name, text, cell=level))
            if isinstance(self.outcome, TimeToEvent) and not is_followed_to(
                self.outcome.follow_up.take(self.arms == arm), self.outcome.horizon
            ):
                raise InputError(
                    f"with treatment {quoted(level)}, {BeyondFollowUpError(self.outcome.horizon, self.study)}"
                )

    def _notes(self) -> Iterator[str]:
        study, outcome = self.study, self.outcome
        yield from self.table.notes
        tidy = self.table.tidy
        yield from (
            f"In {quoted(name)}: {note}."
            for name, note in tidy.notes.items()
            if note and tidy.roles[name] in _READ
        )
        if (lacking := np.sum(~self.used & ~self.table.spare)) and not study.patient:
            yield (
                f"{lacking:,} rows lack the treatment, a weight or follow-up and are left out, "
                "which is fair only if they are like the rest."
            )
        assumption = (
            "which assumes that, given the arm and any columns adjusted for, they fared like the rest."
        )
        if not self.is_known.all():
            yield f"{np.sum(~self.is_known):,} patients have no outcome and are weighted for, {assumption}"
        if isinstance(outcome, TimeToEvent) and (
            lost := outcome.follow_up.losses(outcome.horizon).cause.sum()
        ):
            yield f"{lost:,} patients were lost before the horizon and are weighted for, {assumption}"
        if study.weight:
            yield f"Rows are weighted by {quoted(study.weight)}."
        if study.group and study.group != study.patient:
            yield f"Rows that share {quoted(study.group)} are kept together, and the intervals allow for it."

    def typed(self, names: Sequence[str]) -> TypedTable:
        """A column that is the same for everyone, or is another in other units, needs no adjusting for."""
        tidy = self.table.tidy
        wanted = [
            name
            for name in tidy.roles
            if name in names or tidy.notations.get(name, {}).get("source") in names
        ]
        roles = dict.fromkeys(wanted, Role.PREDICTOR)
        choices = replace(tidy.choices, features=tuple(wanted), asks=False)
        table = type_columns(
            replace(tidy, roles=roles, choices=choices, notes={}),
            self.used,
            self.table.grouping.patients,
            is_stored=False,
        )
        for name in table.unused:
            if not table.notes[name].startswith((CONSTANT, SAME_AS)):
                raise InputError(f"column {quoted(name)} cannot be adjusted for: {table.notes[name]}")
        for column, cells in table:
            if column.levels and (share := np.mean(cells == len(column.levels))) > _MAX_SHARE_RARE:
                raise InputError(
                    f"column {quoted(column.name)} cannot be adjusted for, as {share:.0%} of rows have a "
                    "value that is too rare to learn: merge its levels, or write it as numbers"
                )
        return table

    def completions(
        self, table: TypedTable, values: Floats, generator: np.random.Generator
    ) -> Iterator[Covariates]:
        """Multiple imputation, with a flag for each column's blanks, as being measured can confound too.

        A flag alone would leave the confounding in those rows, and so would filling them without the
        outcome's `values`.
        """
        by_name = sorted(table, key=lambda pair: pair[0].name)
        encoders = [ColumnEncoder(column, cells) for column, cells in by_name]
        cells = np.array([cells for _, cells in by_name])
        names = [column.name for column, _ in by_name]
        flags = [
            (name, Regressor(blank * 1.0, 2))
            for name, blank in zip(names, np.isnan(cells), strict=True)
            if blank.any()
        ]
        arms = self.arms == np.arange(self.arms.max() + 1)[:, None]
        auxiliary = [arms[1:], arms * (values - values.mean()) / (values.std() or 1)]
        for _ in range(IMPUTATIONS if flags else 1):
            completed = impute(encoders, cells, generator, _SWEEPS, auxiliary)
            yield [*zip(names, map(Regressor.of, encoders, completed, strict=True), strict=True), *flags]


def _prepared(frame: pd.DataFrame, design: Design, covariates: Sequence[str]) -> Prepared:
    named = [design.treatment, design.outcome]
    names = [str(name) for name in frame.columns]
    check_columns([*named, *design.ignore], names)
    study = Study.checked(
        [] if design.horizon is None else [design.horizon],
        time=design.time,
        event=design.event,
        censored=design.censored,
        competing=design.competing,
        weight=design.weight,
        group=design.group,
    )
    study = with_follow_up_columns(study, frame, design.outcome)
    if entry := unnamed_entry(study, frame, (*named, *design.ignore)):
        raise InputError(
            f"{quoted(entry)} seems to be when follow-up began: count from there, with `time=` as "
            "START..END. If everyone was followed from 0, pass it to `ignore=`"
        )
    if later := set(design.covariates) & {study.time, study.event_time, study.entry}:
        raise InputError(f"{listed(sorted(later))} is part of the outcome, and cannot be adjusted for")
    choices = ColumnChoices(
        tuple(covariates),
        (),
        tuple(design.numeric),
        tuple(design.categorical),
        tuple(design.allow),
        tuple(design.missing),
    )
    roles = choices.roles(names, design.outcome, study)
    if not covariates:
        roles = {name: Role.IGNORED if role == Role.PREDICTOR else role for name, role in roles.items()}
    answers = filter(None, (*design.event, *design.censored, design.treated, design.control))
    return prepared(frame, roles | {design.treatment: Role.TREATMENT}, choices, study, tuple(answers))


def _filled(cells: Values, blank: Mask) -> Values:
    """With any known outcome in the blanks, so that those rows are read too."""
    return rows_of(cells, np.where(blank, blank.argmin(), np.arange(len(blank))))


def _first_rows(
    outcome: TimeToEvent, treatment: Floats, patients: Values | None, used: Mask, design: Design, study: Study
) -> Mask:
    """Each patient's, which has all their follow-up."""
    if outcome.follow_up.has_late_entry or study.start:
        raise InputError(
            f"by {quoted(str(study.entry))}, patients entered late, and effects are estimated only from a "
            "common start"
        )
    if patients is not None and pd.Series(treatment).groupby(groups_of(patients)[used]).nunique().max() > 1:
        raise InputError(
            f"{quoted(design.treatment)} changes over a patient's rows, and effects are estimated only for "
            "a treatment chosen at the start: keep one row for each patient, with the arm that they "
            "started in"
        )
    return outcome.sampling_weights > 0


def _bands(doses: Floats) -> Rows:
    count = np.clip(len(doses) // _ROWS_A_BAND, 2, _MAX_BANDS)
    # By each dose's middle rank, so that one that most patients share is a band of its own.
    ranks = pd.Series(doses).rank().to_numpy() - 0.5
    return np.asarray(np.unique(ranks * count // len(doses), return_inverse=True)[1])
