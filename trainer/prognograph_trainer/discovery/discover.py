"""A causal graph for a table that has no outcome."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

import numpy as np

from prognograph_core.columns.cells import Floats
from prognograph_core.errors import InputError, LimitError, check_seed
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer import workers
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.discovery.classical.search import ClassicalSearch
from prognograph_trainer.discovery.constraints import constraints_of
from prognograph_trainer.discovery.directions import with_settled_directions
from prognograph_trainer.discovery.joint.search import MIN_CROWDED_NODES, JointSearch, is_crowded
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.methods import Algorithm, Method, ScoreName, TestName
from prognograph_trainer.discovery.stability import RESAMPLES, published_graph
from prognograph_trainer.workers import Progress, ignore_progress

MAX_RESAMPLES = 1000
type _AnySearch = ClassicalSearch | JointSearch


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
    """Search for a graph among the columns of a typed table.

    Args:
        table: From `cohort.type_table`.
        method: The search. `test` and `alpha` are for pc and mmhc, and `score` for all but pc and joint.
        knowledge: Time tiers, and required and forbidden edges.
        seed: The same seed repeats a search.
        progress: Is told the share of the work that is done.
        resamples: Searches on random halves of the rows. With none, edges have no stability.
    """
    check_seed(seed)
    algorithm = Algorithm(method, test, score, alpha)
    names = tuple(column.name for column in table.columns)
    if len(names) < 2:
        raise InputError("a graph needs two columns that vary")
    if not 0 <= resamples <= MAX_RESAMPLES:
        raise LimitError(f"`resamples=` must be from 0 to {MAX_RESAMPLES:,}, not {resamples:,}")
    knowledge = knowledge or Knowledge()
    knowledge.check_names(names, table.unused)
    order = constraints_of(names, knowledge, table.assumptions).order
    search: _AnySearch
    if algorithm.is_classical:
        search = ClassicalSearch.of(table, algorithm, knowledge, seed)
    else:
        search = JointSearch(
            table.columns, table.cells, knowledge, table.assumptions, seed, refines=method == "joint"
        )
    searches = 1 + resamples
    with workers.started(search, min(workers.worker_count(table.cells.size), searches)) as pool:

        def wait_for(futures: Sequence[Future[Floats]]) -> None:
            for future in workers.finishing(futures, lambda: progress(pool.done)):
                future.result()

        futures = [pool.submit(partial(_graph, None, False), 1 / searches)]
        crowded = False
        if isinstance(search, JointSearch) and len(names) >= MIN_CROWDED_NODES:
            wait_for(futures)
            crowded = is_crowded(futures[0].result())
        futures += [
            pool.submit(partial(_graph, number, crowded), 1 / searches) for number in range(resamples)
        ]
        wait_for(futures)
    graphs = np.stack([future.result() for future in futures])
    graph = published_graph(names, graphs[0], graphs[1:])
    return with_settled_directions(graph, table.columns, table.cells, order, knowledge)


def _graph(number: int | None, crowded: bool, search: _AnySearch, progress: Progress) -> Floats:
    if isinstance(search, JointSearch):
        return search.graph(number, partial(progress, 0), crowded)
    return search.graph(number, partial(progress, 0))
