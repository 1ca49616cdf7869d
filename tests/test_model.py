from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import torch

from patients import altered, each_outcome, each_preset, feed_for, job_for
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.learners.presets import PaperPreset
from prognograph_trainer.model.layers import Draws
from prognograph_trainer.model.paper import PaperNetwork
from prognograph_trainer.model.scaler import Nodes
from prognograph_trainer.model.stopping import Lagrangian, cyclicity


@each_preset
@each_outcome
def test_nothing_is_learnt_from_a_folds_test_rows(learner, outcome):
    job = job_for(outcome)
    job = replace(job, splits=job.splits[:1])
    test = job.splits[0].test
    inputs, labels = job.cohort.inputs.copy(), job.cohort.outcome.values.copy()
    labels[test] = labels[test][::-1]
    inputs[test[10:], :3] *= 100
    inputs[test[10:], 4] = 0
    (before,) = learner.cross_validate(job)
    (after,) = learner.cross_validate(replace(job, cohort=altered(job.cohort, inputs, labels)))
    for result in (before, after):
        result["test_predictions"] = result["test_predictions"][:, :10]
    np.testing.assert_equal(before, after)


@each_preset
@each_outcome
def test_the_head_is_blind_to_the_outcome_even_when_it_has_children(learner, outcome):
    job = job_for(outcome)
    causes_all = Knowledge(required=[(outcome, name) for name in job.cohort.schema.predictor_names[1:]])
    fitted = replace(learner, kappas=[1.0], knowledge=causes_all).fit(job)
    network, node = fitted.network, fitted.network.nodes.outcome
    network.weights.data[:, node] = 1
    assert (network.adjacency()[:, node].sum(1) >= 5).all()
    batch = next(fitted.feed.scoring([split.train for split in job.splits]))
    changed = batch.features._replace(
        **{name: getattr(batch.features, name).clone() for name in ("value", "terms", "slot")}
    )
    changed.value[:, node] *= -1
    if outcome == "stay":
        changed.terms[:, node : node + 1] *= -1
    else:
        changed.slot[:, node - fitted.network.nodes.numbers] = 1
    other = batch._replace(features=changed)
    assert not torch.equal(network.encode(batch).latent, network.encode(other).latent)
    assert torch.equal(network.predict(batch), network.predict(other))
    assert torch.equal(network.objective(batch), network.objective(other))  # κ = 1: the head alone


def test_the_paper_objective_is_equation_5():
    job = job_for("died", rows=60)
    feed, nodes = feed_for(replace(job, splits=job.splits[:1])), Nodes.of(job.cohort)
    network = PaperNetwork(nodes, Draws(0, [0]), torch.tensor([0.25]), 1 - torch.eye(7))
    train = job.splits[0].train
    batch = feed.batch(torch.tensor(train)[None], feed.shares([len(train)], len(train)))
    x, seen, y = (
        part[0].numpy().T for part in (batch.features.value, batch.features.observed, batch.features.target)
    )

    def dense(layer, a):
        return a @ layer.weight[0].detach().numpy().T + layer.bias[0, :, 0].detach().numpy()

    def mlp(net, a):
        a = a[..., None]
        for layer in net.layers[:2]:
            a = dense(layer, a)
            a = np.where(a > 0, a, 0.05 * a)
        return dense(net.layers[2], a)[..., 0]

    w = network.weights[0].detach().numpy() * (1 - np.eye(7))
    h = mlp(network.encoder, x)
    reconstruction = (seen * (x - mlp(network.decoder, h @ w)) ** 2).sum() / (2 * len(x))
    h[:, nodes.outcome] = 0
    logits = dense(network.projection, h @ w)
    cross_entropy = np.mean(np.log(np.exp(logits).sum(1)) - logits[np.arange(len(y)), y.astype(int)])
    expected = 0.75 * reconstruction + 0.25 * cross_entropy + np.abs(w).sum()
    assert network.objective(batch).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("scale", [0.01, 0.5, 1.5])
def test_cyclicity_and_its_gradient_match_scipy(scale):
    w = torch.tensor(
        np.random.default_rng(0).normal(0, scale, (1, 6, 6)) * (1 - np.eye(6)), requires_grad=True
    )
    exponential = scipy.linalg.expm(w[0].detach().numpy() ** 2)
    h = cyclicity(w)
    assert h.item() == pytest.approx(np.trace(exponential) - 6)
    np.testing.assert_allclose(torch.autograd.grad(h, w)[0][0], 2 * exponential.T * w[0].detach().numpy())
    assert cyclicity(w.triu(1)).item() == pytest.approx(0, abs=1e-13)


def test_multipliers_follow_appendix_a():
    multipliers = Lagrangian(2, "cpu")
    multipliers.update(torch.tensor([1.0, 1.0]).double())
    assert (multipliers.alpha.tolist(), multipliers.rho.tolist()) == ([1, 1], [1, 1])
    multipliers.update(torch.tensor([0.5, 0.125]).double())
    assert (multipliers.alpha.tolist(), multipliers.rho.tolist()) == ([1.5, 1.125], [10, 1])


def test_the_published_schedule_learns_and_drives_out_cycles():
    job = job_for("stay", rows=150)
    job = replace(job, splits=job.splits[:1])
    (result,) = PaperPreset(kappas=[0.5]).cross_validate(job)
    weights = torch.tensor(result["adjacency"])
    assert cyclicity(weights).item() < 1e-7 < weights.abs().max()
    truth = job.cohort.outcome.values[job.splits[0].test]
    assert np.mean((result["test_predictions"][0, :, 0] - truth) ** 2) < 0.7 * truth.var()
