"""A causal graph for a table that has no outcome."""

from dataclasses import replace
from functools import partial

import numpy as np

from prognograph_core.cells import Floats
from prognograph_core.errors import InputError
from prognograph_core.graph import CausalGraph
from prognograph_trainer import workers
from prognograph_trainer.cohort.typed_table import TypedTable
from prognograph_trainer.discovery.graph_search import RESAMPLES, GraphSearch, Method
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.discovery.publish import published_graph
from prognograph_trainer.model.job import Progress, check_seed, ignore_progress
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.views import View


def discover(
    table: TypedTable,
    method: Method = "joint",
    knowledge: Knowledge | None = None,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> CausalGraph:
    """`order` searches on additive models. `joint` goes on to refine each node's model and search again."""
    check_seed(seed)
    names = tuple(column.name for column in table.columns)
    if len(names) < 2:
        raise InputError("a graph needs two columns that vary")
    knowledge = knowledge or Knowledge()
    knowledge.check_names(names, table.unused)
    nodes = Nodes.of(table.columns)
    view = View.learnt_on(nodes, table.cells, np.arange(len(table.cells)))
    search = GraphSearch(view, knowledge, seed, lambda: None, method, has_outcome=False)
    with workers.started(search, workers.worker_count(table.cells.size)) as pool:
        numbers = [None, *range(RESAMPLES)]
        futures = [pool.submit(partial(_strengths, number), 1 / len(numbers)) for number in numbers]
        for future in workers.finishing(futures, lambda: progress(pool.done)):
            future.result()
    graphs = nodes.in_table_order(np.stack([future.result() for future in futures]))
    return published_graph(names, graphs[0], graphs[1:])


def _strengths(resample: int | None, search: GraphSearch, progress: Progress) -> Floats:
    search = replace(search, heartbeat=partial(progress, 0))
    return search.on_all_rows().strengths if resample is None else search.on_resample(resample)
