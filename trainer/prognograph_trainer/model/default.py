"""The `default` preset: an encoder, decoder and likelihood for each column, on a searched graph.

A decay is what a group's squared weights cost against the log likelihood of all training rows.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from prognograph_trainer.cohort.outcome import Outcome
from prognograph_trainer.discovery.joint.search import Structure
from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.heads import Hazards
from prognograph_trainer.model.layers import Dense, Draws, fixed, member_sum
from prognograph_trainer.model.network import Encoded, JointNetwork
from prognograph_trainer.model.scaler import Features, Nodes
from prognograph_trainer.statistics.sampling import Rows

# Where a number's channels start, in `Scaler`'s terms: its trend, its skew and two bends.
_NUMBER_CHANNELS = (
    (0.5, 0.5, 0.0, 0.0, 0.0, 0.0),
    (1.0, -1.0, 0.0, 0.0, 0.0, 0.0),
    (0.0, 0.0, 0.75, 0.0, 0.0, 0.0),
    (0.0, 0.0, 0.0, 0.5, 0.0, 0.0),
)
LATENT = len(_NUMBER_CHANNELS)
_NUMBER_DECAY = 10.0
_LEVEL_DECAY = 3.0
_MIXING_DECAY = 5.0
_DECODER_WIDTH = 8
_MAX_DECODED_LEVELS = 12  # the rarer ones share the last
_HEAD_WIDTH = 32
# Every predictor is read, but what comes from the outcome's parents decays least.
_LINEAR_DECAY = 30.0
_HIDDEN_DECAY = 5.0
_PARENTS_DECAY = 3.0
# An input's effect on a log hazard is a sum of ever faster waves in time, which are shrunk ever harder.
_TIME_SCALES = (1.0, 0.8, 0.4, 0.2)
_HAZARD_LINEAR_DECAY = 60.0
# No one value suits every cohort, and the folds choose among these no better than their mean predicts.
_HAZARD_HIDDEN_DECAYS = (3.0, 1.5, 6.0)

# An input mostly moves patients up or down an ordered outcome. Less of its effect favours single classes.
_GRADE_SCALE, _CLASS_SCALE = 1.3, 0.5
# Where the parents leave less of the outcome than this, fine detail can be told from noise, and decay eases.
_NOISY = 0.4
_LEAST_EASED = 0.2


class Encoder(nn.Module):
    """g1: each cell as a few latent channels. A blank cell is filled in from its neighbours in the graph."""

    number_start: Tensor
    first_level: Tensor

    def __init__(self, nodes: Nodes, draws: Draws, edges: Tensor) -> None:
        """edges: [m, d, d] 1 where one predictor causes another."""
        super().__init__()
        start = torch.tensor(_NUMBER_CHANNELS).repeat(nodes.numbers, 1, 1)
        start[nodes.booleans] = 0
        start[nodes.booleans, 0, 0] = 1
        sizes = torch.tensor([0] + [len(column.levels) + 1 for column in nodes.categories])
        self.register_buffer("number_start", start)
        self.register_buffer("first_level", sizes.cumsum(0)[:-1, None])
        self.level_start = fixed(draws.uniform(LATENT, int(sizes.sum()), bound=0.5))
        self.neighbours = fixed(edges + edges.transpose(1, 2))
        # All are learnt as changes from the start, which is where decay pulls them.
        self.numbers = nn.Parameter(draws.zeros(*start.shape))
        self.levels = nn.Parameter(torch.zeros_like(self.level_start))
        self.borrowing = nn.Parameter(torch.zeros_like(edges))
        self.mixing = nn.Parameter(draws.zeros(len(nodes), LATENT, LATENT))
        self.blank = nn.Parameter(draws.zeros(len(nodes), LATENT, 1))  # what being blank says in itself

    def forward(self, batch: Batch, rebuilt: int) -> Encoded:
        channels = self._channels(batch.features)
        visible = batch.visible[:, :, None]
        shown = channels * visible
        borrowed = ((self.borrowing * self.neighbours) @ shown.flatten(2)).view_as(channels)
        guess = (self.mixing + torch.eye(LATENT, dtype=channels.dtype, device=channels.device)) @ borrowed
        latent = torch.addcmul(shown, guess + self.blank, 1 - visible)
        if not rebuilt:
            return Encoded(latent)
        return Encoded(latent, (guess[..., :rebuilt] - channels.detach()[..., :rebuilt]).square().sum(2) / 2)

    def decays(self) -> dict[Tensor, Tensor | float]:
        return {
            self.numbers: _NUMBER_DECAY,
            self.blank: _NUMBER_DECAY,
            self.levels: _LEVEL_DECAY,
            self.mixing: _MIXING_DECAY,
        }

    def _channels(self, features: Features) -> Tensor:
        """[m, d, l, b] smooth functions of a number, or a level's vector."""
        parts = []
        if len(self.number_start):
            parts.append((self.number_start + self.numbers) @ features.terms)
        if len(self.first_level):
            table = self.level_start + self.levels
            level = (features.slot + self.first_level).flatten(1)[:, None].expand(len(table), LATENT, -1)
            parts.append(
                table.gather(2, level).view(len(table), LATENT, len(self.first_level), -1).transpose(1, 2)
            )
        return torch.cat(parts, dim=1)


class Decoder(nn.Module):
    """g2: a small network for each column, with a normal, Bernoulli or categorical likelihood."""

    is_boolean: Tensor

    def __init__(self, nodes: Nodes, draws: Draws) -> None:
        super().__init__()
        self.classes = min(
            max((len(column.levels) for column in nodes.categories), default=1), _MAX_DECODED_LEVELS
        )
        self.register_buffer("is_boolean", torch.zeros(nodes.numbers, 1))
        self.is_boolean[nodes.booleans] = 1
        self.hidden = Dense(draws, LATENT, _DECODER_WIDTH, groups=(len(nodes),))
        self.numbers = Dense(draws, _DECODER_WIDTH, 1, groups=(nodes.numbers,))
        self.levels = Dense(draws, _DECODER_WIDTH, self.classes, groups=(len(nodes.categories),))

    def forward(self, messages: Tensor, features: Features) -> Tensor:
        """Ĥ, [m, d, l, b] -> each cell's loss, [m, d, b]"""
        hidden = functional.silu(self.hidden(messages))
        of_numbers, of_levels = hidden.split([features.terms.shape[1], features.slot.shape[1]], dim=1)
        # A product and a sum: matrices of one row take a slow path.
        guess = (of_numbers * self.numbers.weight.mT).sum(2) + self.numbers.bias[:, :, 0]
        actual = features.terms[:, :, 0]
        numbers = torch.lerp(
            (guess - actual) ** 2 / 2, -functional.logsigmoid(guess * actual.sign()), self.is_boolean
        )
        level = (features.slot - 1).clamp(0, self.classes - 1)[:, :, None]
        levels = -self.levels(of_levels).log_softmax(2).gather(2, level)[:, :, 0]
        return torch.cat([numbers, levels], dim=1)


class OutcomeNetwork(nn.Module):
    """g3: one hidden layer, and a linear path beside it in the first layer."""

    def __init__(self, nodes: Nodes, draws: Draws, base_rate: Tensor) -> None:
        super().__init__()
        outputs = base_rate.shape[1]
        self.widths = [_HEAD_WIDTH, outputs]
        self.first = Dense(draws, len(nodes) * LATENT, sum(self.widths), gain=0.5)
        self.from_parents = nn.Parameter(Dense(draws, LATENT, sum(self.widths), gain=0.5).weight.data)
        self.first.weight.data[:, _HEAD_WIDTH:] = self.from_parents.data[:, _HEAD_WIDTH:] = 0
        self.last = Dense(draws, _HEAD_WIDTH, outputs, gain=0.1)
        self.last.bias.data[:, :, 0] = base_rate

    def forward(self, latent: Tensor, into_outcome: Tensor) -> Tensor:
        """latent: [m, d, l, b] all of H; into_outcome: [m, d] the outcome's column of W -> [m, c, b]"""
        first = torch.baddbmm(self.first.bias, self.first_weights(into_outcome), latent.flatten(1, 2))
        return self.outputs(first)

    def first_weights(self, into_outcome: Tensor) -> Tensor:
        """The outcome's slot of Ĥ is linear in H, so reading it only changes these."""
        return self.first.weight + (self.from_parents[:, :, None] * into_outcome[:, None, :, None]).flatten(2)

    def outputs(self, first: Tensor) -> Tensor:
        hidden, linear = first.split(self.widths, dim=1)
        outputs: Tensor = self.last(functional.silu(hidden)) + linear
        return outputs

    def decays(self) -> dict[Tensor, Tensor | float]:
        first = torch.full_like(self.first.bias, _HIDDEN_DECAY)
        first[:, _HEAD_WIDTH:] = _LINEAR_DECAY
        return {self.first.weight: first, self.last.weight: _HIDDEN_DECAY, self.from_parents: _PARENTS_DECAY}


class OrdinalNetwork(OutcomeNetwork):
    """g3 for ordered classes: logits are a baseline, plus waves along the order that the inputs scale."""

    waves: Tensor

    def __init__(self, nodes: Nodes, draws: Draws, base_rate: Tensor, grades: Rows) -> None:
        classes = len(grades)
        super().__init__(nodes, draws, draws.zeros(classes - 1))
        position = (torch.tensor(grades) + 0.5) / classes
        waves = torch.cos(torch.pi * torch.outer(position, torch.arange(1, classes)))
        waves *= _CLASS_SCALE * (2 / classes) ** 0.5
        waves[:, 0] = _GRADE_SCALE * (1 - 2 * position)
        self.register_buffer("waves", waves)
        self.baseline = nn.Parameter(base_rate[:, :, None].clone())

    def outputs(self, first: Tensor) -> Tensor:
        return _waved(self.baseline, self.waves, super().outputs(first))


def _waved(baseline: Tensor, waves: Tensor, scales: Tensor) -> Tensor:
    # One product for each member, which then rounds alike in any stack.
    return torch.baddbmm(baseline, waves.expand(len(scales), -1, -1), scales)


class HazardNetwork(OutcomeNetwork):
    """g3 for a time to event: each cause's log hazard is a baseline, plus waves that the inputs scale."""

    waves: Tensor

    def __init__(self, nodes: Nodes, draws: Draws, base_rate: Tensor, shape: Hazards) -> None:
        super().__init__(nodes, draws, draws.zeros(shape.causes * len(_TIME_SCALES)))
        # Intervals have about as many events each, so this is time by the share of events that have come.
        position = (torch.arange(shape.intervals) + 0.5) / shape.intervals
        waves = torch.tensor(_TIME_SCALES) * torch.cos(
            torch.pi * torch.outer(position, torch.arange(len(_TIME_SCALES)))
        )
        self.register_buffer("waves", torch.block_diag(*[waves] * shape.causes))
        self.baseline = nn.Parameter(base_rate[:, :, None].clone())
        self.hidden_decay = fixed(draws.in_turn(_HAZARD_HIDDEN_DECAYS)[:, None, None])

    def outputs(self, first: Tensor) -> Tensor:
        return _waved(self.baseline, self.waves, super().outputs(first))

    def decays(self) -> dict[Tensor, Tensor | float]:
        first = torch.zeros_like(self.first.bias) + self.hidden_decay
        first[:, _HEAD_WIDTH:] = _HAZARD_LINEAR_DECAY
        return super().decays() | {self.first.weight: first, self.last.weight: self.hidden_decay}


class Start(NamedTuple):
    """What members are told by the graph search and their training rows."""

    graph: Tensor  # [m, d, d] acyclic
    base_rate: Tensor  # [m, c] the best constant output
    decay_scale: Tensor  # [m] from a decay to the units of the mean loss

    @classmethod
    def of(cls, nodes: Nodes, train: Outcome, structure: Structure) -> Start:
        """For one member, from the outcome in its training rows."""
        unexplained = structure.unexplained.item()
        base_rate, scale = nodes.head.start(train, unexplained)
        scale *= np.clip((unexplained / _NOISY) ** 2, _LEAST_EASED, 1)
        graph = structure.strengths[np.ix_(nodes.indices, nodes.indices)]
        parts = (graph, base_rate, scale / train.informative_size)
        return cls(*(torch.tensor(part, dtype=torch.float)[None] for part in parts))


class DefaultNetwork(JointNetwork):
    # A row gives d cells to learn from, and one outcome, so reconstruction needs fewer rows.
    most_rebuilt_rows = 32
    reads_terms = True

    def __init__(self, nodes: Nodes, draws: Draws, kappa: Tensor, start: Start, grades: Rows | None) -> None:
        super().__init__(nodes, kappa, start.graph, (start.graph > 0).float())
        # Summed over columns, reconstruction would swamp the outcome in the encoder at any κ.
        self.column_weight = 1 / len(nodes)
        self.decay_scale = fixed(start.decay_scale)
        # No predictor may be filled in from the outcome.
        self.encoder = Encoder(nodes, draws, self.allowed * self.is_predictor * self.is_predictor[:, None])
        self.outcome_head: OutcomeNetwork
        if nodes.hazards:
            self.outcome_head = HazardNetwork(nodes, draws, start.base_rate, nodes.hazards)
        elif grades is not None:
            self.outcome_head = OrdinalNetwork(nodes, draws, start.base_rate, grades)
        else:
            self.outcome_head = OutcomeNetwork(nodes, draws, start.base_rate)
        self.decoder = Decoder(nodes, draws)

    def encode(self, batch: Batch, rebuilt: int = 0) -> Encoded:
        return self.encoder.forward(batch, rebuilt)

    def cell_losses(self, messages: Tensor, batch: Batch) -> Tensor:
        return self.decoder.forward(messages, batch.features)

    def head(self, latent: Tensor, batch: Batch) -> Tensor:
        return self.outcome_head.forward(latent, self.into_outcome())

    def into_outcome(self) -> Tensor:
        return self.adjacency()[:, :, self.nodes.outcome]

    def penalty(self) -> Tensor:
        return self.column_weight * self.decay_scale * member_sum(self.adjacency().abs())

    def decays(self) -> dict[Tensor, Tensor]:
        # Decay scales with κ, so that κ weighs the two tasks and does nothing else.
        scale = self.kappa * self.decay_scale
        return {
            parameter: decay * scale.view(-1, *[1] * (parameter.ndim - 1))
            for parameter, decay in (self.encoder.decays() | self.outcome_head.decays()).items()
        }
