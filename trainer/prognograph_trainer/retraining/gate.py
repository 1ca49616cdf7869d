"""What a person must look at before a model learns from new patients."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from prognograph_core.bundles.bundle import Bundle
from prognograph_core.bundles.decisions import Decision
from prognograph_core.columns.cells import Floats
from prognograph_core.errors import quoted
from prognograph_core.intervals import Interval, percent, rounded
from prognograph_core.timing.assumptions import Stage
from prognograph_trainer.calibration import level_shift
from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.retraining.intake import Intake
from prognograph_trainer.retraining.recoding import other_time_units, recoding
from prognograph_trainer.retraining.relations import Relations
from prognograph_trainer.statistics.sampling import Rows, one_for_each, subsample

_MIN_ROWS = 30
_MAX_ROWS = 5000  # more would show only differences too small to matter
# In log odds or standard deviations: a margin for the whole interval, and the estimate's least size.
_JUMP = (0.25, 0.5)
_PERIOD_SIZE = (150, 40)  # patients and events, for a year's level to mean something
_OUTCOME_DRIFT = 0.07  # of a sound year's mean, in standard deviations


@dataclass(frozen=True)
class Gate:
    """`run` is the live model. New patients are set against the `reference` rows."""

    live: Bundle
    run: Callable[[Floats], Floats]
    intake: Intake
    reference: Rows

    def faults(self) -> dict[str, str]:
        """Each suspect column, with the reason."""
        found: dict[str, str] = {}
        outcome = self.live.manifest.columns.outcome.name
        blamed: set[str] = set()
        leaked_before = self._leaks(self.reference)
        for batch, rows in self.intake.batches().items():
            leaks = {name: reason for name, reason in self._leaks(rows).items() if name not in leaked_before}
            if leaks:  # which also bend the weights that make up for the lost
                blamed |= {*leaks, outcome}
            for name, reason in [*leaks.items(), *self._changes(rows, blamed)]:
                blamed.add(name)
                found.setdefault(name, f"in {batch}, {quoted(name)} {reason}")
        for batch, rows in self.intake.revised_batches().items():
            if jump := self._jump(self.intake.live_inputs, rows):
                found.setdefault(outcome, f"in {batch}, {quoted(outcome)} {jump}")
        return found

    @cached_property
    def _splitting_the_files(self) -> set[int]:
        """Such as the site, if each has a file. Every file would seem to have lost its other values."""
        by_file = pd.DataFrame(self.intake.live_inputs).groupby(self.intake.files)
        lone_values = by_file.max().where(by_file.min() == by_file.max())
        return set(np.flatnonzero(lone_values.nunique() > 1).tolist())

    def _outcome(self, rows: Rows) -> Outcome:
        """A few sites would leave every question open."""
        outcome = self.intake.cohort.outcome.take(rows).as_classes()
        return outcome.with_sample(groups=outcome.sample.patients)

    def _leaks(self, rows: Rows) -> dict[str, str]:
        if not len(rows):
            return {}
        cohort = self.intake.cohort.take(rows)
        findings = cohort.outcome.leaks(cohort.predictors).items()
        return {
            name: f"gives the outcome away: {finding.reason}" for name, finding in findings if finding.is_leak
        }

    def _changes(self, rows: Rows, blamed: set[str]) -> Iterator[tuple[str, str]]:
        """A column that is found out is mended or blanked, so that its fault is not laid on another too."""
        manifest, outcome = self.live.manifest, self.intake.cohort.outcome
        columns, old = manifest.columns.columns, self.reference
        cells = np.column_stack([self.intake.live_inputs, outcome.known_values])
        for name, times in outcome.durations().items():
            if reason := other_time_units(times[old], times[rows]):
                yield name, reason
            if reason or name in blamed:
                cells[:, -1] = np.nan
        for index, column in enumerate(columns):
            # Outcomes are unknown for as many as were lost, and their rate has a check of its own.
            is_checked = column.kind == "number" or column is not manifest.columns.outcome
            reason = (
                recoding(column, cells[old, index], cells[rows, index])
                if is_checked and index not in self._splitting_the_files
                else None
            )
            if reason:
                yield column.name, reason
            if reason or column.name in blamed:
                cells[:, index] = np.nan
        if len(rows) < _MIN_ROWS:
            return
        old, rows = (
            subsample(one_for_each(part, outcome.sample.patients, False), _MAX_ROWS) for part in (old, rows)
        )
        assumed = manifest.assumptions
        exogenous = [c.name in assumed and assumed[c.name].stage == Stage.EXOGENOUS for c in columns]
        edges = np.array(self.live.graph.adjacency)
        relations = Relations(
            columns, cells[old], cells[rows], edges, exogenous, lambda inputs: self._misfit(inputs, rows)
        )
        for fault in relations.faults(exempt=self._splitting_the_files):
            yield columns[fault.column].name, fault.reason
            if fault.repaired is None:
                cells[:, fault.column] = np.nan
            else:
                cells[rows, fault.column] = fault.repaired
        if not np.isnan(cells[rows, -1]).all() and (reason := self._jump(cells[:, :-1], rows)):
            yield columns[-1].name, reason

    def _misfit(self, inputs: Floats, rows: Rows) -> float:
        """In nats, that of the mean prediction from these inputs."""
        outcome = self._outcome(rows)
        output = outcome.main_output
        observed = outcome.targets[:, output]
        error = outcome.sample.estimate(outcome.sample.mean(observed - self.run(inputs)[:, output]))
        # The model's own level is known only as well as the reference's.
        variance = error.variance * (1 + len(rows) / len(self.reference)) + _OUTCOME_DRIFT**2 * observed.var()
        return float(error.value**2 / (2 * variance + 1e-12))

    def _jump(self, inputs: Floats, rows: Rows) -> str | None:
        """Away from the live model's level, from the latest old patients', and from any trend in those."""
        outcome = self._outcome(rows)
        if outcome.sample.size < _MIN_ROWS:
            return None
        predictions = self.run(inputs[rows])
        for output in outcome.reported_outputs.values():
            shift = level_shift(outcome, predictions, output)
            side = shift.side_beyond(*_JUMP)
            if side and all(
                shift.minus(usual).side_beyond(*_JUMP) == side for usual in self._usual_shifts(inputs, output)
            ):
                written = percent if outcome.in_percent else rounded
                observed, expected = outcome.observed_mean(output), outcome.expected_mean(predictions, output)
                what = f"rate of {quoted(outcome.column.levels[output])}" if outcome.width > 2 else "rate"
                return (
                    f"has {'risen' if side > 0 else 'fallen'} by more than the predictors explain: its "
                    f"{what if outcome.in_percent else 'mean'} is {written(observed.estimate)}, where they "
                    f"predict {written(expected)}"
                )
        return None

    def _usual_shifts(self, inputs: Floats, output: int) -> list[Interval]:
        """From the live model's level, that of the latest old patients, and where a trend would take it."""
        rest = self.reference[~self.intake.is_revised[self.reference]]
        shifts: list[Interval] = []
        while len(shifts) < 2 and self._outcome(rest).sample.size >= _MIN_ROWS:
            rows = self.intake.latest(rest, *_PERIOD_SIZE)
            shifts.append(level_shift(self._outcome(rows), self.run(inputs[rows]), output))
            rest = np.setdiff1d(rest, rows)
        if len(shifts) == 2 and (trend := shifts[0].minus(shifts[1])).side_of(0):
            return [shifts[0], shifts[0].shifted(trend.estimate)]
        return shifts[:1]


def unsettled_faults(gate: Gate, history: Sequence[Decision]) -> dict[str, str]:
    """A column whose change was once accepted may go on as it was in the latest patients."""
    faults = gate.faults()
    promotions = [past.evidence for past in history if past.action == "promoted" and past.evidence]
    settled = faults.keys() & {column for evidence in promotions for column in evidence.accepted}
    if not settled:
        return faults
    lately = replace(gate, reference=gate.intake.last_old(promotions[-1].new_rows)).faults()
    return {column: fault for column, fault in faults.items() if column not in settled or column in lately}
