"""The columns to adjust for, with their blanks filled in several times over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from prognograph_core.errors import InputError, quoted
from prognograph_trainer.cohort import ColumnChoices, TypedTable, type_table
from prognograph_trainer.effects.patients import Patients
from prognograph_trainer.regression.basis import Input
from prognograph_trainer.regression.coding import coding_of, input_of
from prognograph_trainer.regression.donors import donated

IMPUTATIONS = 5
_SWEEPS = 4
_MAX_LEVELS = 24


def typed(patients: Patients, names: Sequence[str]) -> TypedTable:
    design = patients.design
    choices = ColumnChoices(tuple(names), (), tuple(design.numeric), tuple(design.categorical))
    table = type_table(patients.frame, choices, patients.used)
    for name in set(names).intersection(table.unused):
        if not table.notes[name].startswith(("constant", "the same as")):
            raise InputError(f"column {quoted(name)} cannot be adjusted for: {table.notes[name]}")
    return table


@dataclass(frozen=True)
class Covariates:
    """`inputs` has NaN for a blank. Levels too rare to learn are one more level."""

    names: list[str]
    inputs: list[Input]

    @classmethod
    def of(cls, table: TypedTable) -> "Covariates":
        named = {}
        for column, cells in zip(table.columns, table.cells.T, strict=True):
            coding = coding_of(column, cells)
            named[column.name] = input_of(column, coding, coding.states(cells))
            if column.levels and len(column.levels) in cells:
                named[column.name] = Input(cells, len(column.levels) + 1, is_ordered=False)
        return cls(sorted(named), [named[name] for name in sorted(named)])

    def with_blanks(self) -> list[str]:
        return [name for name, own in zip(self.names, self.inputs, strict=True) if np.isnan(own.values).any()]

    def completions(self, patients: Patients, generator: np.random.Generator) -> Iterator["Covariates"]:
        """Multiple imputation, with a flag for each column's blanks, as being measured can confound too.

        A flag alone would leave the confounding in those rows, and so would filling them without the outcome.
        """
        blanks = {
            place: blank for place, own in enumerate(self.inputs) if (blank := np.isnan(own.values)).any()
        }
        if not blanks:
            yield self
            return
        arms = patients.arms == np.arange(len(patients.levels))[:, None]
        outcome = (patients.outcome - patients.outcome.mean()) / (patients.outcome.std() or 1)
        always = np.vstack([arms[1:], arms * outcome], dtype=np.float32)
        for _ in range(IMPUTATIONS):
            inputs = [own._replace(values=own.values.copy()) for own in self.inputs]
            for place, blank in blanks.items():
                inputs[place].values[blank] = generator.choice(inputs[place].values[~blank], blank.sum())
            terms = [*map(_terms, inputs)]
            for place, blank in list(blanks.items()) * (_SWEEPS if len(blanks) > 1 else 1):
                own, known = inputs[place], np.vstack([always, *terms[:place], *terms[place + 1 :]])
                levels = 0 if own.is_ordered or own.levels == 2 else own.levels
                own.values[blank] = donated(own.values, blank, known, generator, levels)
                terms[place] = _terms(own)
            flags = [Input(blank.astype(float), 2) for blank in blanks.values()]
            yield Covariates(self.names + self.with_blanks(), inputs + flags)


def _terms(own: Input) -> np.ndarray:
    if own.is_ordered:
        return own.values[None].astype(np.float32)
    commonest = np.argsort(-np.bincount(own.values.astype(int)), kind="stable")[1:_MAX_LEVELS]
    return np.asarray(own.values == commonest[:, None], np.float32)
