"""A causal graph for a table that has no outcome."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError, LimitError, check_seed
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer import workers
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.discovery.classical import ClassicalSearch
from prognograph_trainer.discovery.edge_score import ScoreName
from prognograph_trainer.discovery.independence import TestName
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.methods import RESAMPLES, Algorithm, Method
from prognograph_trainer.discovery.publish import published_graph
from prognograph_trainer.progress import Progress, ignore_progress

MAX_RESAMPLES = 1000


class _Search(Protocol):
    def graph(self, number: int | None, heartbeat: Callable[[], None]) -> Floats: ...


def discover(
    table: TypedTable,
    method: Method = "joint",
    knowledge: Knowledge | None = None,
    seed: int = 0,
    progress: Progress = ignore_progress,
    *,
    test: TestName | None = None,
    score: ScoreName | None = None,
    alpha: float | None = None,
    resamples: int = RESAMPLES,
) -> CausalGraph:
    """With no resamples, edges have no stability."""
    check_seed(seed)
    algorithm, names = Algorithm(method, test, score, alpha), tuple(column.name for column in table.columns)
    if len(names) < 2:
        raise InputError("a graph needs two columns that vary")
    if not 0 <= resamples <= MAX_RESAMPLES:
        raise LimitError(f"--resamples must be from 0 to {MAX_RESAMPLES:,}, not {resamples:,}")
    knowledge = knowledge or Knowledge()
    knowledge.check_names(names, table.unused)
    search: _Search
    if algorithm.is_classical:
        search = ClassicalSearch.of(table, algorithm, knowledge, seed)
    else:
        from prognograph_trainer.discovery.graph_search import GraphSearch  # it loads torch

        search = GraphSearch.of(table, method, knowledge, seed)
    numbers = [None, *range(resamples)]
    with workers.started(search, min(workers.worker_count(table.cells.size), len(numbers))) as pool:
        futures = [pool.submit(partial(_graph, number), 1 / len(numbers)) for number in numbers]
        for future in workers.finishing(futures, lambda: progress(pool.done)):
            future.result()
    graphs = np.stack([future.result() for future in futures])
    return published_graph(names, graphs[0], graphs[1:])


def _graph(number: int | None, search: _Search, progress: Progress) -> Floats:
    return search.graph(number, partial(progress, 0))
