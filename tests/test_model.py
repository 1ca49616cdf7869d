from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import torch

from patients import altered, cohort_of, make_patients
from prognograph_trainer.cohort.splits import assign_folds, evaluation_splits
from prognograph_trainer.discovery.knowledge import Knowledge
from prognograph_trainer.model.job import Job, ignore_progress
from prognograph_trainer.model.lagrangian import Lagrangian, cyclicity
from prognograph_trainer.model.members import Members
from prognograph_trainer.model.paper import PaperNetwork
from prognograph_trainer.model.settings import Schedule
from prognograph_trainer.model.stack import Recipe, fit_joint
from prognograph_trainer.model.stopping import Verdict
from prognograph_trainer.model.training import train_stack
from prognograph_trainer.tuning.fits import fit_grid

RECIPES = {
    "default": Recipe.of("default", 200),
    "paper": Recipe("paper", Schedule(rounds=3, steps=15, batch_rows=1000, learning_rate=1e-3)),
}
each_preset = pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
each_outcome = pytest.mark.parametrize("outcome", ["died", "grade", "stay"])


def job_for(outcome="died", rows=301):
    """301 rows make folds of unequal size, so members are padded."""
    cohort = cohort_of(make_patients(rows), outcome)
    return Job(cohort, evaluation_splits(assign_folds(cohort, 4, seed=0))[:3])


@each_preset
@each_outcome
def test_a_stack_equals_its_members_trained_alone(recipe, outcome):
    job, kappas = job_for(outcome), [0.2, 0.8]
    stacked = fit_grid(job, kappas, recipe)
    for split, together in zip(job.splits, stacked, strict=True):
        assert np.abs(np.diff(together.test_predictions, axis=0)).max() > 1e-3
        for place, kappa in enumerate(kappas):
            (alone,) = fit_grid(replace(job, splits=[split]), [kappa], recipe)
            np.testing.assert_allclose(
                alone.test_predictions[0], together.test_predictions[place], atol=1e-5, rtol=1e-5
            )
            np.testing.assert_allclose(alone.adjacency[0], together.adjacency[place], atol=1e-5)


@each_preset
@each_outcome
def test_nothing_is_learnt_from_a_folds_test_rows(recipe, outcome):
    job = job_for(outcome)
    job = replace(job, splits=job.splits[:1])
    test = job.splits[0].test
    inputs, labels = job.cohort.inputs.copy(), job.cohort.outcome.copy()
    labels[test] = labels[test][::-1]
    inputs[test[10:], :3] *= 100
    inputs[test[10:], 4] = 0
    (before,) = fit_grid(job, [0.5], recipe)
    (after,) = fit_grid(replace(job, cohort=altered(job.cohort, inputs, labels)), [0.5], recipe)
    np.testing.assert_array_equal(before.adjacency, after.adjacency)
    np.testing.assert_array_equal(before.validation_loss, after.validation_loss)
    np.testing.assert_array_equal(before.test_predictions[:, :10], after.test_predictions[:, :10])


@each_preset
@each_outcome
def test_the_head_is_blind_to_the_outcome_even_when_it_has_children(recipe, outcome):
    job = job_for(outcome)
    causes_all = Knowledge(required=[(outcome, name) for name in job.cohort.schema.predictor_names[1:]])
    fitted = fit_joint(job, [1.0], replace(recipe, knowledge=causes_all))
    network, node = fitted.network, fitted.members.nodes.outcome
    network.weights.data[:, node] = 1
    assert (network.adjacency()[:, node].sum(1) >= 5).all()
    batch = next(fitted.members.feed.scoring([split.train for split in job.splits]))
    changed = batch.features._replace(
        **{name: getattr(batch.features, name).clone() for name in ("value", "terms", "slot")}
    )
    changed.value[:, node] *= -1
    if outcome == "stay":
        changed.terms[:, node] *= -1
    else:
        changed.slot[:, node - fitted.members.nodes.numbers] = 1
    other = batch._replace(features=changed)
    assert not torch.equal(network.encode(batch).latent, network.encode(other).latent)
    assert torch.equal(network.predict(batch), network.predict(other))
    assert torch.equal(network.objective(batch), network.objective(other))  # κ = 1: the head alone


def test_the_paper_objective_is_equation_5():
    job = job_for("died", rows=60)
    members = Members(replace(job, splits=job.splits[:1]))
    network = PaperNetwork(members.nodes, members.draws, torch.tensor([0.25]), 1 - torch.eye(7))
    batch = next(members.feed.scoring([job.splits[0].train]))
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
    h[:, members.nodes.outcome] = 0
    logits = dense(network.projection, h @ w)
    cross_entropy = np.mean(np.log(np.exp(logits).sum(1)) - logits[np.arange(len(y)), y.astype(int)])
    expected = 0.75 * reconstruction + 0.25 * cross_entropy + np.abs(w).sum()
    assert network.objective(batch).item() == pytest.approx(expected, rel=1e-5)


def test_cyclicity_and_its_gradient_match_scipy():
    w = torch.tensor(np.random.default_rng(0).normal(0, 0.5, (1, 6, 6)), requires_grad=True)
    exponential = scipy.linalg.expm(w[0].detach().numpy() ** 2)
    h = cyclicity(w)
    assert h.item() == pytest.approx(np.trace(exponential) - 6)
    np.testing.assert_allclose(torch.autograd.grad(h, w)[0][0], 2 * exponential.T * w[0].detach().numpy())
    assert cyclicity(w.triu(1)).item() == pytest.approx(0, abs=1e-13)


def test_multipliers_follow_appendix_a():
    first = Lagrangian.start(2, "cpu").updated(torch.tensor([1.0, 1.0]).double())
    second = first.updated(torch.tensor([0.5, 0.125]).double())
    assert (first.alpha.tolist(), first.rho.tolist()) == ([1, 1], [1, 1])
    assert (second.alpha.tolist(), second.rho.tolist()) == ([1.5, 1.125], [10, 1])


def test_the_published_schedule_learns_and_drives_out_cycles():
    job = job_for("stay", rows=150)
    job = replace(job, splits=job.splits[:1])
    (result,) = fit_grid(job, [0.5], Recipe.of("paper", 150))
    weights = torch.tensor(result.adjacency)
    assert cyclicity(weights).item() < 1e-7 < weights.abs().max()
    truth = job.cohort.outcome[job.splits[0].test]
    assert np.mean((result.test_predictions[0, :, 0] - truth) ** 2) < 0.7 * truth.var()


def test_a_member_that_finishes_early_keeps_the_weights_it_had():
    job = job_for()
    members = Members(job)
    network = PaperNetwork(members.nodes, members.draws, torch.full([3], 0.5), 1 - torch.eye(7))
    seen = []

    class Scripted:
        lagrangian = None

        def judge(self):
            seen.append(network.weights.detach().clone())
            keep = [[True, True, True], [True, False, True], [True, False, True]][len(seen) - 1]
            return Verdict(torch.tensor(keep), torch.tensor([False, False, len(seen) == 2]))

    train_stack(network, members.feed, RECIPES["paper"].schedule, Scripted(), ignore_progress)
    assert torch.equal(network.weights, torch.stack([seen[2][0], seen[0][1], seen[1][2]]))


@each_preset
@each_outcome
def test_a_step_makes_no_tensor_on_another_device(recipe, outcome):
    """The meta device holds no data, but refuses a CPU tensor as CUDA would."""
    job = job_for(outcome, rows=60)
    network = fit_joint(job, [0.5], replace(recipe, schedule=replace(recipe.schedule, rounds=1))).network.to(
        "meta"
    )
    batch = next(Members(replace(job, device="meta")).feed.round(recipe.schedule))
    loss = network.objective(batch) + Lagrangian.start(3, "meta").penalty(network.adjacency())
    (gradient,) = torch.autograd.grad(loss.sum(), network.weights)
    assert (gradient.device.type, gradient.shape) == ("meta", (3, 7, 7))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@each_preset
@each_outcome
def test_cuda_matches_the_cpu(recipe, outcome):
    job = job_for(outcome)
    on_cpu, on_cuda = (fit_grid(replace(job, device=device), [0.5], recipe) for device in ("cpu", "cuda"))
    for expected, found in zip(on_cpu, on_cuda, strict=True):
        np.testing.assert_allclose(found.test_predictions, expected.test_predictions, atol=1e-2)
