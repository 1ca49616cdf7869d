"""Results go to standard output, and everything else to standard error."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from prognograph.console import note, print_table, printable_lines
from prognograph_core.errors import DataWarning

if TYPE_CHECKING:
    from prognograph_core.bundles.decisions import Decision
    from prognograph_core.bundles.manifest import Manifest
    from prognograph_core.bundles.verdicts import Verdict
    from prognograph_core.graphs.edges import Edge
    from prognograph_core.intervals import Metrics

_NOTABLE_PSI = 0.1
_KEYWORD = re.compile(r"`([a-z_]+)=(?:True|'([a-z]+)')?`")


def say(text: str = "") -> None:
    typer.echo(printable_lines(text))


def as_flags(message: str) -> str:
    """The library's messages name keywords, such as `header_row=` or `device='cuda'`."""
    return _KEYWORD.sub(lambda found: f"--{found[1].replace('_', '-')} {found[2] or ''}".strip(), message)


def decision_json(decision: Decision) -> dict[str, object]:
    return decision.model_dump(mode="json") | {"reason": as_flags(decision.reason)}


@contextmanager
def noted_warnings() -> Iterator[list[str]]:
    """Print the library's warnings about the data. The list holds them afterwards."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        yield messages
    messages += [str(warning.message) for warning in caught if warning.category is DataWarning]
    for message in messages:
        note(f"warning: {message}")


def print_json(result: object) -> None:
    typer.echo(json.dumps(result))


def print_edges(edges: Iterable[Edge], outcome: str | None = None) -> None:
    """The outcome's come first, and then the most stable."""
    from prognograph_core.graphs.edges import EDGE_CAUTION

    edges = sorted(edges, key=lambda edge: (edge.target != outcome, -(edge.stability or 0), -edge.weight))
    rows = (
        [
            e.source,
            "->" if e.directed else "--",
            e.target,
            f"{e.weight:.2f}",
            "" if e.stability is None else f"{e.stability:.0%}",
            e.basis or "",
        ]
        for e in edges
    )
    print_table(["from", "", "to", "weight", "found in resamples", "direction rests on"], rows)
    if not all(edge.directed for edge in edges):
        note("An edge marked -- has no settled direction.")
    note(EDGE_CAUTION)


def print_metrics(manifest: Manifest) -> None:
    if manifest.study.derives_outcome:
        say(f"p_1 is the risk of {manifest.question}.")
    if curve := manifest.curve:
        endings = f", and that of ending in {' or '.join(curve.competing)}" if curve.competing else ""
        say(f"It gives that risk at any horizon up to {curve.times[-1]:.10g}{endings}.")
    say(f"Cross-validated on {manifest.rows:,} rows, with 95% intervals:")
    blend = None if manifest.recalibrates else manifest.blend
    joint = {"joint model alone": blend.joint} if blend else {}
    print_scores({"prognograph": manifest.metrics} | joint | manifest.baselines)
    if manifest.blend:
        say(f"The model is a blend: {manifest.blend.shares}.")
    if len(manifest.horizons) > 1:
        say("At each horizon, with its calibration:")
        print_scores(
            {name: found.metrics | found.calibration for name, found in manifest.horizons.items()}, "before"
        )
    if forward := manifest.forward:
        say(
            "Trained on earlier years and tested on the next, "
            f"from {min(forward.years)} to {max(forward.years)}:"
        )
        print_scores({"prognograph": forward.metrics} | forward.baselines)
    print_bands(manifest)
    if manifest.verdict:
        print_verdict(manifest.verdict)


def print_verdict(verdict: Verdict) -> None:
    say(verdict.headline)
    for point in verdict.points:
        say(f"- {point}")


def print_bands(manifest: Manifest) -> None:
    from prognograph_core.scoring.bands import band_names

    if manifest.thresholds:
        bands = (f"{number} is {name}" for number, name in enumerate(band_names(manifest.thresholds)))
        say(f"Its bands of risk: {', '.join(bands)}.")


def print_decision(decision: Decision, dry_run: bool = False) -> None:
    evidence = decision.evidence
    if evidence and evidence.repeated_rows:
        say(f"{evidence.repeated_rows:,} rows are in more than one file, and count once.")
    if evidence and evidence.corrected_rows:
        say(f"{evidence.corrected_rows:,} of the live model's own patients now have another outcome.")
    if evidence and evidence.candidates:
        say(f"On {evidence.new_rows:,} patients whose outcomes no model was fitted on when it was scored:")
        print_scores({name: candidate.metrics for name, candidate in evidence.candidates.items()})
        for output, fit in evidence.live_calibration.items():
            say(
                f"The live model's {output} has calibration slope "
                f"{fit['slope']} and intercept {fit['intercept']}."
            )
        drifted = [
            f"{name} ({drift.psi:.2f})" for name, drift in evidence.drift.items() if drift.psi >= _NOTABLE_PSI
        ]
        say(f"Columns that drifted, with their stability index: {', '.join(drifted) or 'none'}")
        for word, edges in (("came", evidence.edges_added), ("went", evidence.edges_removed)):
            if edges:
                say(f"Edges that {word}: {', '.join(f'{source} -- {target}' for source, target in edges)}")
    reason = as_flags(decision.reason)
    if dry_run:
        verb = "replace" if decision.action == "promoted" else "keep"
        say(f"Nothing was changed. A real run would {verb} version {decision.live}: {reason}.")
    else:
        say(f"{'Promoted' if decision.action == 'promoted' else 'Kept'} version {decision.live}: {reason}.")


def print_scores(models: Mapping[str, Metrics], heading: str = "model") -> None:
    columns = list(next(iter(models.values())))
    rows = ([name, *(str(metrics.get(column, "")) for column in columns)] for name, metrics in models.items())
    print_table([heading, *columns], rows)
