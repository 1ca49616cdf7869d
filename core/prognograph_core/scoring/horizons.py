"""The times at which a caller wants risks, and the names of those outputs."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from prognograph_core.bundles.manifest import Manifest
from prognograph_core.columns.cells import NUMBER, Floats, level_name
from prognograph_core.errors import InputError, LimitError, quoted

WHOLE_CURVE: Literal["all"] = "all"
MAX_HORIZONS = 200
MAX_RISKS = 50_000_000  # rows × outputs
ENDS = ("low", "high")
_TINY = 1e-300

# Each time under its name, or every knot of the curve.
type Horizons = Mapping[str, float] | Literal["all"]
# What a caller may pass for those.
type Times = str | float | Iterable[str | float] | None


def horizons_of(given: Times) -> Horizons:
    """Text keeps its spelling.

    >>> horizons_of(["0.50", 365.0])
    {'0.50': 0.5, '365': 365.0}
    """
    if given is None:
        return {}
    items = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if len(items) > MAX_HORIZONS:
        raise LimitError(f"give at most {MAX_HORIZONS} horizons")
    names = [item.strip() if isinstance(item, str) else level_name(item) for item in items]
    if names == [WHOLE_CURVE]:
        return WHOLE_CURVE
    for name in names:
        if not (NUMBER.fullmatch(name) and 0 <= float(name) < math.inf):
            raise InputError(f"`horizon=` takes times from 0 up, or `all` alone, not {quoted(name)}")
    return {name: float(name) for name in names}


def risk_name(horizon: str, ending: str = "") -> str:
    return f"risk_{horizon}_{ending}" if ending else f"risk_{horizon}"


def checked_horizons(manifest: Manifest, horizons: Horizons) -> Mapping[str, float]:
    """Refuses a time that the model cannot speak of."""
    curve, study = manifest.curve, manifest.study
    if not study.time:
        raise InputError("this model has no horizon, as it was trained without `time=`")
    if curve is None:
        if horizons == WHOLE_CURVE or set(horizons.values()) - set(study.horizons):
            raise InputError(
                f"this model gives only the risk of {manifest.question}: "
                "for other horizons, train it again with the default preset"
            )
        return horizons
    if horizons == WHOLE_CURVE:
        return {level_name(time): time for time in curve.times[1:]}
    for name, time in horizons.items():
        if not curve.times[0] <= time <= curve.times[-1]:
            raise InputError(
                f"the horizon {name[:20]} is {'beyond' if time > curve.times[0] else 'before'} follow-up: "
                f"this model's runs from {level_name(curve.times[0])} to {level_name(curve.times[-1])}, in "
                f"{quoted(study.clock)}"
            )
    return horizons


class Risks(NamedTuple):
    names: tuple[str, ...]
    values: Floats  # [rows, names]


def risks_at(manifest: Manifest, outputs: Floats, horizons: Horizons, most: int = MAX_RISKS) -> Risks:
    """From all that `model.onnx` gives: the event's risk at each horizon, then each other ending's."""
    times = checked_horizons(manifest, horizons)
    curve = manifest.curve
    endings = ("", *(curve.competing if curve else ()))
    names = tuple(risk_name(horizon, ending) for ending in endings for horizon in times)
    if len(outputs) * len(names) > most:
        raise LimitError(
            f"{len(outputs):,} rows of {len(names):,} risks is past the limit of {most:,} in all"
        )
    if curve is None:
        return Risks(names, np.repeat(outputs[:, 1:2], len(names), axis=1))
    risks = curve.at(outputs[:, len(manifest.columns.output_names) :], list(times.values()))
    return Risks(names, risks.reshape(len(outputs), len(names)))


def intervals_at(manifest: Manifest, outputs: Floats, horizons: Horizons, risks: Risks) -> Risks:
    """Of the event's risk at each named horizon: as wide in log odds as that of `p_1`."""
    schema = manifest.columns
    if horizons == WHOLE_CURVE or not schema.bounds_risks:
        return Risks((), risks.values[:, :0])
    main, *ends = (outputs[:, [schema.output_names.index(name)]] for name in ("p_1", *ENDS))
    events = risks.values[:, : len(horizons)]
    ratios = [(end * (1 - main) + _TINY) / (main * (1 - end) + _TINY) for end in ends]
    names = tuple(f"{end}_{horizon}" for end in ENDS for horizon in horizons)
    return Risks(names, np.hstack([events * ratio / (1 - events + events * ratio) for ratio in ratios]))
