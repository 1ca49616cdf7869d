"""Run and measure whole commands, imports and export included."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import psutil

from prognograph_core.tables import read_table

COMMAND = [sys.executable, "-m", "prognograph_cli"]
OUTCOME = "day30"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: bytes


def gusto(data):
    """GUSTO-I, shuffled, without the one column that is known only afterwards."""
    return read_table(data / "cohorts" / "gusto1.csv.gz").drop(columns="ttr").sample(frac=1, random_state=0)


def cpu_seconds():
    """Of this process, and of the children that it has waited for."""
    return sum(psutil.Process().cpu_times()[:4])


def command(*arguments, watch_memory=False, codes=(0,)):
    """Memory is summed over the command's processes, with a page that they share counted once."""
    started, cpu_before, peak = time.perf_counter(), cpu_seconds(), 0
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = psutil.Popen([*COMMAND, *map(str, arguments)], stdout=output, stderr=errors)
        while watch_memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(p.memory_full_info().pss for p in [process, *process.children(True)]))
            time.sleep(0.5)
        code, seconds = process.wait(), time.perf_counter() - started
        for file in (output, errors):
            file.seek(0)
        if code not in codes:
            raise subprocess.SubprocessError(errors.read().decode())
        return Cost(seconds, cpu_seconds() - cpu_before, peak, output.read())


@contextlib.contextmanager
def listening(*line):
    """A server that prints its addresses as JSON once it is ready. The process gets any `http_url`."""
    with psutil.Popen([*map(str, line)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            announced = json.loads(server.stdout.readline())
            server.http_url = announced.get("http_url")
            yield server, announced["address"]
        finally:
            server.kill()


def served(store, *options):
    return listening(
        *COMMAND, "serve", "--store", store, "--port", 0, "--metrics-port", 0, "--json", *options
    )
