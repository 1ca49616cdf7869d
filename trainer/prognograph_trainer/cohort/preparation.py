"""What every use of a table starts with: a row for each patient, plain cells, and who is who."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prognograph_core.columns.frames import check_distinct
from prognograph_core.columns.redcap import is_bookkeeping
from prognograph_core.columns.study import Study
from prognograph_core.errors import LimitError, OpenQuestion, OpenQuestionsError, quoted
from prognograph_core.tables.headers import shared_name
from prognograph_trainer.cohort.grouping import Grouping, grouping_of
from prognograph_trainer.cohort.longitudinal import folded
from prognograph_trainer.cohort.questions import Guesses, Provisional, guessed, provisionally
from prognograph_trainer.cohort.roles import ColumnChoices, Role
from prognograph_trainer.cohort.tidying import Tidy, tidied
from prognograph_trainer.cohort.typed_table import TypedTable, type_columns
from prognograph_trainer.statistics.sampling import Mask, one_for_each

MAX_PREDICTORS = 500
MAX_TRAINING_CELLS = 50_000_000


@dataclass(frozen=True)
class Prepared:
    """The arrays have every row of the table."""

    tidy: Tidy
    spare: Mask  # rows whose cells have moved to the same patient's first
    grouping: Grouping
    study: Study  # with its group settled
    notes: tuple[str, ...]

    def predictors(self, rows: Mask) -> TypedTable:
        return type_columns(self.tidy, rows, self.grouping.patients)


def prepared(
    frame: pd.DataFrame,
    roles: Mapping[str, Role],
    choices: ColumnChoices,
    study: Study,
    answers: Collection[str] = (),
) -> Prepared:
    """`answers` are the values of the outcome or the arm that the user named."""
    count = sum(role == Role.PREDICTOR for role in roles.values())
    if count > MAX_PREDICTORS or len(frame) * count > MAX_TRAINING_CELLS:
        raise LimitError(
            f"{len(frame):,} rows of {count:,} columns is past the limit of "
            f"{MAX_PREDICTORS} columns and {MAX_TRAINING_CELLS:,} cells: choose some with `features=`"
        )
    frame = frame.rename(columns=str)
    check_distinct(frame.columns)
    left_out = {
        name: (Role.UNINFORMATIVE, "REDCap's own")
        for name, role in roles.items()
        if role == Role.PREDICTOR and name not in choices.named and is_bookkeeping(name, frame[name])
    }
    frame, spare, later, notes = folded(frame, roles, choices.named)
    left_out = dict.fromkeys(later, (Role.LATER_VISIT, "recorded only after the first event")) | left_out
    tidy = tidied(frame, {**roles, **{name: role for name, (role, _) in left_out.items()}}, choices, answers)
    tidy.notes |= {name: note for name, (_, note) in left_out.items()}

    decisive = [name for name, role in roles.items() if role in (Role.OUTCOME, Role.TREATMENT)]
    grouping = grouping_of(tidy.frame[~spare], study, [*decisive, *tidy.choices.named]).among(~spare)
    for name in grouping.identifiers:
        tidy.roles[name] = Role.IDENTIFIER
        tidy.notes[name] = "it repeats as a patient's code or name does"
    if (
        grouping.column
        and tidy.roles[grouping.column] == Role.PREDICTOR
        and grouping.column not in choices.features
    ):
        tidy.roles[grouping.column] = Role.GROUP
    study = study.model_copy(update={"group": grouping.column})
    return Prepared(tidy, spare, grouping, study, (*notes, *grouping.notes))


def type_table(frame: pd.DataFrame, choices: ColumnChoices | None = None) -> TypedTable:
    """Type and encode a table to search for a graph in: it has no outcome, and one row for each patient."""
    return draft_table(frame, choices or ColumnChoices(), one_row_each=True).settled()


def draft_table(
    frame: pd.DataFrame, choices: ColumnChoices, one_row_each: bool = False
) -> Provisional[TypedTable]:
    def attempt(guesses: Guesses) -> TypedTable:
        names = [str(name) for name in frame.columns]
        chosen = with_guesses(choices, guesses).for_columns(names)
        table = prepared(frame, chosen.roles(names, None, Study()), chosen, Study())
        rows = np.flatnonzero(~table.spare)
        rows = one_for_each(rows, table.grouping.patients) if one_row_each else rows
        typed = table.predictors(np.isin(np.arange(len(frame)), rows))
        if questions := list(about_names(typed)):
            raise OpenQuestionsError(*questions)
        return typed

    return provisionally(attempt)


def with_guesses(choices: ColumnChoices, guesses: Guesses) -> ColumnChoices:
    dropped = guesses.get("ignore", ())
    if choices.features and dropped:
        features = tuple(name for name in choices.features if name not in dropped)
        return replace(guessed(choices, guesses), features=features, ignore=())
    return guessed(choices, guesses)


def about_names(typed: TypedTable) -> Iterator[OpenQuestion]:
    """Columns that share a name, and those that were asked for but cannot be used."""
    choices = typed.choices
    if not choices.asks:
        return
    for name, role in typed.roles.items():
        if role == Role.PREDICTOR and (shared := shared_name(name)) and name not in choices.named:
            text = (
                f"more than one column is named {quoted(shared)}: rename them, or pass the name to "
                "`ignore=`, or to `allow=` to use them all"
            )
            yield OpenQuestion(name, text, {"ignore": (shared,)})
        elif role != Role.PREDICTOR and name in choices.features:
            text = f"column {quoted(name)} cannot be used ({typed.notes[name]}): take it out of `features=`"
            yield OpenQuestion(name, text, {"ignore": (name,)})
