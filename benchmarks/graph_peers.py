"""Other libraries' structure learners, at their own defaults.

Each takes standardised [rows, d] and returns [d, d] with 1 for an edge from row to column, and 1
both ways for an undirected edge.
"""

import contextlib
import hashlib
import io
import json
import time
from pathlib import Path

import numpy as np


def _from_causal_learn(graph):
    return (graph.graph == -1).astype(int)  # −1 marks a tail


def pc(data, discrete=False):
    from causallearn.search.ConstraintBased.PC import pc

    return _from_causal_learn(pc(data, indep_test="chisq" if discrete else "fisherz").G)


def ges(data, discrete=False):
    from causallearn.search.ScoreBased.GES import ges

    return _from_causal_learn(ges(data, "local_score_BDeu" if discrete else "local_score_BIC")["G"])


def boss(data, discrete=False):
    import random

    from causallearn.search.PermutationBased.BOSS import boss

    random.seed(0)
    return _from_causal_learn(boss(data, verbose=False))


def gae(data, discrete=False):
    from castle.algorithms import GAE

    learner = GAE()
    learner.learn(data)
    return np.array(learner.causal_matrix, int)


def dagma(data, discrete=False):
    import torch
    from dagma.nonlinear import DagmaMLP, DagmaNonlinear

    torch.manual_seed(0)
    single = torch.get_default_dtype()
    try:
        return (DagmaNonlinear(DagmaMLP([data.shape[1], 10, 1])).fit(data) != 0).astype(int)
    finally:
        torch.set_default_dtype(single)  # DAGMA changes it


PEERS = {"pc": pc, "ges": ges, "boss": boss, "gae": gae, "dagma": dagma}


def peer_graph(name, data, cache: Path, discrete=False):
    """The peer's graph and its CPU seconds. Some take minutes, so results are kept in `cache`."""
    if not discrete:
        data = (data - data.mean(0)) / data.std(0)
    saved = cache / f"{name}-{hashlib.sha256(data.round(6).tobytes()).hexdigest()[:16]}.json"
    if not saved.exists():
        started = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            graph = PEERS[name](data, discrete)
        cache.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps([graph.tolist(), time.process_time() - started]))
    graph, seconds = json.loads(saved.read_text())
    return np.array(graph), seconds
