"""A causal graph for a table that has no outcome."""

import numpy as np
from threadpoolctl import threadpool_limits

from prognograph_core.errors import InputError
from prognograph_core.graph import CausalGraph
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
    with threadpool_limits(1):  # the matrices are too small to share out
        strengths, resampled = search.on_all_rows().strengths, []
        for number in range(RESAMPLES):
            progress((number + 1) / (RESAMPLES + 1))
            resampled.append(search.on_resample(number))
    return published_graph(names, nodes.in_table_order(strengths), nodes.in_table_order(np.stack(resampled)))
