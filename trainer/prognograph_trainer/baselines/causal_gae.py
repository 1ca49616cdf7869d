"""CausalGAE (Ng and others, 2019): the `paper` preset at κ = 0, read from its decoder."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.baselines.design import Design
from prognograph_trainer.model import paper
from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.stack import FittedStack, Recipe, fit_joint


def fit(job: Job) -> list[Floats]:
    return decoded_predictions(job, fit_joint(job, [0.0], Recipe.of("paper", job.cohort.rows)))


def decoded_predictions(job: Job, fitted: FittedStack) -> list[Floats]:
    network, members = fitted.network, fitted.members
    assert isinstance(network, paper.PaperNetwork)

    def decoded_outcome(batch: Batch) -> Tensor:
        messages = network.propagate(network.without_outcome(network.encode(batch).latent))
        return network.decode(messages)[:, [members.nodes.outcome]]

    if not members.nodes.classes:
        return [own[0] for own in members.predictions(decoded_outcome, [split.test for split in job.splits])]
    # The decoder gives one number. A logistic curve turns it into risks that can be scored.
    decoded = members.outputs(decoded_outcome, [np.arange(job.cohort.rows)] * len(job.splits))
    designs = (
        Design.of(job.cohort, view, split, scores[0].T.double().numpy())
        for view, split, scores in zip(members.views, job.splits, decoded, strict=True)
    )
    return [data.test_predictions(LogisticRegression().fit(*data.train)) for data in designs]
