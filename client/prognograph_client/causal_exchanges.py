"""The exchanges about graphs and what-if. A node that is left out is the outcome."""

from collections.abc import Collection, Sequence

import pandas as pd

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client import replies
from prognograph_client.errors import InvalidInputError
from prognograph_client.exchanges import Call, Exchange, columns_of, describe
from prognograph_client.requests import Asked, Row, batch_requests, horizon_fields, struct_of
from prognograph_core.columns.cells import plain_cell
from prognograph_core.columns.frames import as_frame
from prognograph_core.errors import check_seed
from prognograph_core.graphs.graph import DEFAULT_PATHS, RELATIONS, CausalGraph, Paths, Relation
from prognograph_core.graphs.separation import Separation
from prognograph_core.identification import Identification
from prognograph_core.scoring.horizons import horizons_of
from prognograph_core.whatif.questions import Answer, Between, FilledCell, Question
from prognograph_core.wire import MAX_FILLED_CELLS


def graph(model: str, timeout: float | None = None, *, version: str | None = None) -> Exchange[CausalGraph]:
    return replies.graph_of(
        (yield Call("GetGraph", pb.GetGraphRequest(model=model, version=version), timeout))
    )


def equivalence_class(
    model: str, timeout: float | None = None, *, version: str | None = None
) -> Exchange[CausalGraph]:
    request = pb.GetEquivalenceClassRequest(model=model, version=version)
    return replies.graph_of((yield Call("GetEquivalenceClass", request, timeout)))


def related(
    model: str,
    relation: Relation,
    node: str | None = None,
    timeout: float | None = None,
    *,
    version: str | None = None,
) -> Exchange[list[str]]:
    """A node's parents, children, ancestors, descendants or Markov blanket."""
    if relation not in RELATIONS:
        raise InvalidInputError(f"relation must be one of {', '.join(RELATIONS)}, not {relation!r}")
    request = pb.GetRelatedNodesRequest(
        model=model, relation=f"RELATION_{relation.upper()}", node=node, version=version
    )
    return list((yield Call("GetRelatedNodes", request, timeout)).nodes)


def paths(
    model: str,
    source: str,
    target: str | None = None,
    limit: int = DEFAULT_PATHS,
    timeout: float | None = None,
    *,
    version: str | None = None,
) -> Exchange[Paths]:
    """Directed paths."""
    request = pb.FindPathsRequest(model=model, source=source, target=target, limit=limit, version=version)
    reply = yield Call("FindPaths", request, timeout)
    return Paths([list(path.nodes) for path in reply.paths], reply.truncated)


def separation(
    model: str,
    source: str,
    target: str | None = None,
    given: Sequence[str] = (),
    timeout: float | None = None,
    *,
    version: str | None = None,
) -> Exchange[Separation]:
    request = pb.CheckSeparationRequest(
        model=model, source=source, target=target, given=given, version=version
    )
    return Separation.model_validate((yield Call("CheckSeparation", request, timeout)), from_attributes=True)


def identify(
    model: str,
    treatment: str,
    outcome: str | None = None,
    unobserved: Sequence[str] = (),
    timeout: float | None = None,
    *,
    version: str | None = None,
) -> Exchange[Identification]:
    """The answer if the treatment's undirected edges point into it. `prognograph.identify` gives them all."""
    request = pb.IdentifyEffectRequest(
        model=model, treatment=treatment, outcome=outcome, unobserved=unobserved, version=version
    )
    reply = yield Call("IdentifyEffect", request, timeout)
    sets = {
        name: getattr(reply, name).nodes[:]
        for name in ("minimal", "optimal", "front_door")
        if reply.HasField(name)
    }
    assumes = [(edge.source, edge.target) for edge in reply.assumes]
    return Identification.model_validate(
        {"method": reply.method, "open_path": reply.open_path, "assumes": assumes, **sets}
    )


def whatif(
    model: str, question: Question, timeout: float | None = None, *, version: str | None = None
) -> Exchange[Answer]:
    check_seed(question.seed)
    horizons = horizons_of(question.horizon)
    patient = question.patient
    if patient:
        patient = (yield from columns_of(model, timeout, version=version)).of_record(patient)
    request = pb.WhatIfRequest(
        model=model,
        target=question.target,
        interventions=struct_of(question.do) or None,
        patient=struct_of(patient) or None,
        counterfactual=question.counterfactual,
        seed=question.seed,
        version=version,
        **horizon_fields(horizons),
    )
    for name, condition in question.given.items():
        if isinstance(condition, Between):
            request.given[name] = struct_of(condition._asdict())
        elif isinstance(condition, str) or not isinstance(condition, Collection):
            request.given.MergeFrom(struct_of({name: condition}))
        else:
            request.given[name] = [*map(plain_cell, condition)]
    return replies.answer_of((yield Call("WhatIf", request, timeout)), horizons)


def sample(
    model: str,
    rows: int,
    do: Row | None = None,
    seed: int = 0,
    timeout: float | None = None,
    *,
    version: str | None = None,
) -> Exchange[tuple[pd.DataFrame, list[str]]]:
    """Synthetic patients, and any warnings."""
    check_seed(seed)
    request = pb.SamplePatientsRequest(
        model=model,
        rows=min(max(rows, 0), 2**32 - 1),
        interventions=struct_of(do) if do else None,
        seed=seed,
        version=version,
    )
    reply = yield Call("SamplePatients", request, timeout)
    return replies.sampled_frame(reply.columns), list(reply.warnings)


def fill(
    model: str,
    frame: pd.DataFrame,
    seed: int = 0,
    timeout: float | None = None,
    *,
    version: str | None = None,
) -> Exchange[list[FilledCell]]:
    """An estimate of each blank predictor. Only the predictors are sent."""
    check_seed(seed)
    described = yield from describe(model, timeout, version=version)
    read = as_frame(frame).filter(described.schema.input_names)
    batches = list(batch_requests(Asked(model, None, False, {}), read, most_cells=MAX_FILLED_CELLS))
    answered = yield (
        Call(
            "FillMissing",
            pb.FillMissingRequest(columns=batch.columns, model=model, seed=seed, version=described.version),
            timeout,
            start,
        )
        for start, batch in batches
    )
    return [
        replies.filled_cell(cell, start)
        for (start, _), reply in zip(batches, answered, strict=True)
        for cell in reply.cells
    ]
