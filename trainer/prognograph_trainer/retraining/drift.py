"""How new patients differ from old ones, and the differences that point to a fault in the data."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.stats import ks_2samp

from prognograph_core.bundles.decisions import Drift
from prognograph_core.columns.cells import Floats
from prognograph_core.columns.profile import Profile, bin_counts
from prognograph_core.columns.schema import Column, Schema
from prognograph_core.errors import quoted
from prognograph_trainer.retraining.intake import Intake
from prognograph_trainer.statistics.sampling import Rows

_MIN_COMPARED_ROWS = 10
# The smallest common change of units is from kilograms to pounds, 2.2.
_MIN_FACTOR = 1.8
_MIN_TIME_FACTOR = 5  # risk and follow-up do change times, and the smallest change of units is 7
_LONGEST_PAUSE = 5
_MAX_YEARS_AT_ONCE = 15
_MIN_DISTANCE = 0.6  # Kolmogorov-Smirnov's, which is 0.55 for a shift of 1.5 deviations
_BY_CHANCE = 1e-4
_MAX_UNSEEN = 0.5


def drift_of(schema: Schema, intake: Intake) -> dict[str, Drift]:
    """The largest first."""
    found = {}
    for column, cells in zip(schema.predictors, intake.live_inputs.T, strict=True):
        old = Profile.of(column, cells[intake.old])
        new = cells[intake.new]
        index = old.stability_index(bin_counts(old.edges, new))
        found[column.name] = Drift(
            psi=index, missing_before=old.missing_share, missing_now=np.isnan(new).mean()
        )
    return dict(sorted(found.items(), key=lambda pair: -pair[1].psi))


def faults_in(schema: Schema, intake: Intake) -> Iterator[tuple[str, str]]:
    """Each suspect column, with the reason."""
    outcome = intake.cohort.outcome
    leaked_before = _leaks(intake, intake.old)
    checks: list[tuple[str, Floats, Callable[[Floats, Floats], str | None]]] = [
        (column.name, cells, partial(_recoding, column))
        for column, cells in zip(schema.columns, [*intake.live_inputs.T, outcome.values], strict=True)
    ]
    for name, times in outcome.durations().items():
        checks.append((name, times, partial(_rescaling, least_factor=_MIN_TIME_FACTOR)))
    for batch, rows in intake.batches().items():
        for name, cells, check in checks:
            old, new = (part[~np.isnan(part)] for part in (cells[intake.old], cells[rows]))
            if min(len(old), len(new)) >= _MIN_COMPARED_ROWS and (fault := check(old, new)):
                yield name, f"in {batch}, {quoted(name)} {fault}"
        for name, reason in _leaks(intake, rows).items():
            if name not in leaked_before:
                yield name, f"in {batch}, {quoted(name)} gives the outcome away: {reason}"


def _leaks(intake: Intake, rows: Rows) -> dict[str, str]:
    cohort = intake.cohort.take(rows)
    findings = cohort.outcome.leaks(cohort.predictors)
    return {name: finding.reason for name, finding in findings.items() if finding.is_leak}


def _recoding(column: Column, old: Floats, new: Floats) -> str | None:
    if column.levels:
        before, now = (np.mean(codes == len(column.levels)) for codes in (old, new))
        return (
            f"seems recoded: {now:.0%} of its values are unknown levels"
            if now - before > _MAX_UNSEEN
            else None
        )
    # A year, or the number of a wave, goes on from where it stopped.
    is_calendar = 0 <= new.min() - old.max() <= _LONGEST_PAUSE and not np.any(np.append(old, new) % 1)
    if column.kind == "boolean" or (is_calendar and np.ptp(new) <= _MAX_YEARS_AT_ONCE):
        return None
    if fault := _rescaling(old, new, _MIN_FACTOR):
        return fault
    test = ks_2samp(old, new, method="asymp")
    if test.pvalue < _BY_CHANCE and test.statistic - 1 / np.sqrt(len(new)) > _MIN_DISTANCE:
        return "seems to be in other units or codes: its values hardly overlap the earlier ones"
    return None


def _rescaling(old: Floats, new: Floats, least_factor: float) -> str | None:
    factor = _size(new) / _size(old) if _size(old) and _size(new) else 1
    if max(factor, 1 / factor) <= least_factor:
        return None
    # A real change of that size also changes the shape, so that undoing the factor does not undo it.
    test = ks_2samp(old, new, method="asymp")
    if test.pvalue < _BY_CHANCE and _distance(old, new / factor) < 0.6 * test.statistic:
        return f"seems to be in other units: its values are about {factor:.2g} times as large"
    return None


def _size(values: Floats) -> float:
    """A typical magnitude, which neither zeros nor outliers move."""
    sizes = np.abs(values[values != 0])
    return float(np.exp(np.log(sizes.clip(*np.quantile(sizes, [0.1, 0.9]))).mean())) if len(sizes) else 0


def _distance(old: Floats, new: Floats) -> float:
    """Kolmogorov-Smirnov's, but forgiving values that nearly tie, as counts do after an inexact factor."""
    old, new = np.sort(old), np.sort(new)

    def ahead(first: Floats, second: Floats) -> float:
        reached = np.searchsorted(second, first + 0.15 * np.abs(first), "right") / len(second)
        return float(np.max(np.searchsorted(first, first, "right") / len(first) - reached))

    return max(ahead(old, new), ahead(new, old))
