"""Members train side by side as they would alone, on any device."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from patients import LEARNERS, each_network, each_preset, feed_for, job_for
from prognograph_trainer.learners.baselines import Castle
from prognograph_trainer.model import capture
from prognograph_trainer.model.stopping import RoundResult, UntilAcyclic
from prognograph_trainer.model.training import train_stack
from prognograph_trainer.workers import ignore_progress

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@each_network
def test_a_stack_equals_its_members_trained_alone(learner, outcome):
    job = job_for(outcome)
    schedule = learner.schedule_for(job.cohort)
    learner = replace(
        learner,
        kappas=[0.2, 0.8],
        schedule=replace(
            schedule, rounds=min(schedule.rounds, 8), shared_rounds=min(schedule.shared_rounds, 1)
        ),
    )
    for split, together in zip(job.splits, learner.cross_validate(job), strict=True):
        assert np.abs(np.diff(together["test_predictions"], axis=0)).max() > 1e-3
        np.testing.assert_equal(learner.cross_validate(replace(job, splits=[split])), [together])
        (alone,) = replace(learner, kappas=[0.8]).cross_validate(replace(job, splits=[split]))
        for name in ("test_predictions", "adjacency"):
            np.testing.assert_allclose(alone[name][0], together[name][1], atol=1e-4, rtol=1e-5)


class Scripted(UntilAcyclic):
    """Members finish in the rounds given, and the third's last round is not kept."""

    def __init__(self, last_rounds):
        super().__init__(len(last_rounds), "cpu")
        self.last_rounds, self.members = torch.tensor(last_rounds), torch.arange(len(last_rounds))
        self.seen = []

    def judge(self, network, feed):
        super().judge(network, feed)
        self.seen.append(dict(zip(self.members.tolist(), network.weights.detach().clone(), strict=True)))
        finished = self.last_rounds[self.members] == len(self.seen)
        return RoundResult(~(finished & (self.members == 2)), finished)

    def keep(self, members):
        super().keep(members)
        self.members = self.members[members]


def train_until(last_rounds):
    job, learner, stopping = job_for(), LEARNERS["paper"], Scripted(last_rounds)
    network, schedule = (
        replace(learner, kappas=[0.2, 0.8]).untrained(job),
        replace(learner.schedule, rounds=4),
    )
    train_stack(network, feed_for(job, copies=2), schedule, stopping, ignore_progress)
    return network.weights, stopping.seen


def test_finished_members_leave_the_stack_and_the_rest_do_not_notice():
    _, undisturbed = train_until([4] * 6)
    weights, seen = train_until([1, 1, 3, 2, 4, 3])
    assert [list(members) for members in seen] == [[0, 1, 2, 3, 4, 5], [2, 3, 4, 5], [2, 4, 5], [4]]
    kept_rounds = [0, 0, 1, 1, 3, 2]
    assert torch.equal(weights, torch.stack([undisturbed[r][member] for member, r in enumerate(kept_rounds)]))


def recorded(step, device):
    """As a CUDA graph does, keep one step's operations and their tensors, and run none of its Python again.

    Tracing fails if the step reads a tensor's value on the host.
    """
    replays = []

    def replay():
        if replays:
            replays[0]()
        else:
            replays.append(make_fx(step)())  # this runs the step too

    return replay


@each_preset
@pytest.mark.parametrize("outcome", ["died", "stay"])
def test_replaying_one_recorded_step_trains_the_same_model(learner, outcome, monkeypatch):
    job = job_for(outcome)
    learner = replace(learner, schedule=replace(learner.schedule_for(job.cohort), rounds=3))
    expected = learner.cross_validate(job)
    monkeypatch.setattr(capture, "as_fast_as_possible", recorded)
    np.testing.assert_equal(learner.cross_validate(job), expected)


def test_replaying_trains_the_same_castle(monkeypatch):
    castle = Castle(replace(Castle().own_schedule(301), rounds=3))
    expected = castle.cross_validate(job_for())
    monkeypatch.setattr(capture, "as_fast_as_possible", recorded)
    np.testing.assert_equal(castle.cross_validate(job_for()), expected)


@each_network
def test_a_step_makes_no_tensor_on_another_device(learner, outcome):
    """The meta device holds no data, but refuses a CPU tensor as CUDA would."""
    from prognograph_trainer.model.feed import Round
    from prognograph_trainer.model.stopping import Lagrangian

    job = job_for(outcome, rows=60)
    network = replace(learner, kappas=[0.2, 0.8]).untrained(job).to("meta")
    batches = Round(feed_for(replace(job, device="meta"), copies=2), learner.schedule_for(job.cohort))
    batches.draw()
    loss = network.objective(batches.batch(torch.zeros(1, dtype=torch.long, device="meta")))
    loss = loss + Lagrangian(6, "meta").penalty(network.adjacency())
    (gradient,) = torch.autograd.grad(loss.sum(), network.weights)
    assert (gradient.device.type, gradient.shape) == ("meta", (6, 7, 7))
    assert all(decay.is_meta for decay in network.decays().values())


@needs_cuda
@each_network
def test_cuda_matches_the_cpu(learner, outcome):
    job = job_for(outcome)
    on_cpu, on_cuda = (learner.cross_validate(replace(job, device=device)) for device in ("cpu", "cuda"))
    for expected, found in zip(on_cpu, on_cuda, strict=True):
        np.testing.assert_allclose(found["test_predictions"], expected["test_predictions"], atol=1e-2)


@needs_cuda
@each_preset
def test_a_cuda_graph_matches_eager_steps(learner, monkeypatch):
    job = replace(job_for(), device="cuda")
    captured = replace(learner, kappas=[0.2, 0.8]).fit(job).network.weights
    monkeypatch.setattr(capture, "as_fast_as_possible", lambda step, device: step)
    torch.testing.assert_close(
        replace(learner, kappas=[0.2, 0.8]).fit(job).network.weights, captured, atol=1e-3, rtol=0
    )
