"""`prognograph demo`"""

import json
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import prognograph as pg
from prognograph.console import print_table
from prognograph_cli.options import check_table_output
from prognograph_cli.output import print_edges, print_metrics, say
from prognograph_cli.remote import server_client

if TYPE_CHECKING:
    import pandas as pd

_MODEL = "nhefs"
_PATIENTS = 5
_SHOWN = ["age", "sex", "cigarettes_a_day", "high_blood_pressure"]


def demo(
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the cohort here, to try other commands on."),
    ] = None,
) -> None:
    """Train on a real cohort, serve the model, query it, and stop."""
    from prognograph_core.tables import write_table
    from prognograph_trainer import nhefs

    table = nhefs.load_nhefs()
    if save:
        check_table_output(save)
        write_table(table, save)
    say(f"NHEFS: {len(table):,} US smokers examined in 1971. Who had died by 1992?")
    say(f"The first {_PATIENTS} are kept out of training, to ask about later.")
    model = pg.fit(table[_PATIENTS:], nhefs.OUTCOME, verbose=True)
    print_metrics(model.manifest)
    with tempfile.TemporaryDirectory() as store:
        model.save(store, _MODEL)
        with _served(store) as (address, metrics_url):
            _ask(address, table[:_PATIENTS], nhefs.OUTCOME)
            _print_latency(metrics_url)
    say("Server stopped.")


def _ask(address: str, patients: pd.DataFrame, outcome: str) -> None:
    with server_client(address) as client:
        say(f"Risks from the server at {address}:")
        rows = []
        for _, patient in patients.iterrows():
            found = client.predict(_MODEL, patient.drop(outcome))
            risk, low, high = (found[name][0] for name in ("p_1", "low", "high"))
            shown = patient[_SHOWN].fillna("?").astype(str).str.removesuffix(".0")
            rows.append(
                [*shown, f"{risk:.1%}", f"{low:.0%} to {high:.0%}", "yes" if patient[outcome] else "no"]
            )
        print_table([*_SHOWN, "risk", "95% interval", outcome], rows)
        say(f"Edges into {outcome} that most resamples find:")
        print_edges(edge for edge in client.graph(_MODEL).edges if edge.target == outcome and edge.is_stable)


def _print_latency(metrics_url: str) -> None:
    from prometheus_client.parser import text_string_to_metric_families

    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(metrics_url) as page:
        families = text_string_to_metric_families(page.read().decode())
    samples = {s.name: s.value for f in families for s in f.samples if s.labels.get("method") == "Predict"}
    metric = "prognograph_request_duration_seconds"
    calls = samples[f"{metric}_count"]
    say(f"\nFrom {metrics_url}:")
    say(
        f"{metric}: mean latency {1e3 * samples[f'{metric}_sum'] / calls:.2f} ms over {calls:.0f} predictions"
    )


@contextmanager
def _served(store: str) -> Iterator[tuple[str, str]]:
    """Run `prognograph serve` on free ports, and yield its address and its metrics' URL."""
    command = [sys.executable, "-m", "prognograph_cli", "serve", "--store", store, "--json"]
    with subprocess.Popen([*command, "--port", "0", "--metrics-port", "0"], stdout=subprocess.PIPE) as server:
        try:
            line = server.stdout.readline() if server.stdout else b""
            if not line:
                raise ConnectionError("the server did not start")
            started = json.loads(line)
            yield started["address"], started["metrics_url"]
        finally:
            server.terminate()
