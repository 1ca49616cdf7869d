"""The `default` preset: an encoder, decoder and likelihood for each column, on a searched graph."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from prognograph_trainer.model.feed import Batch
from prognograph_trainer.model.joint import JointNetwork
from prognograph_trainer.model.layers import Dense, Draws, member_sum
from prognograph_trainer.model.nodes import Nodes
from prognograph_trainer.model.settings import Schedule

# Where a number's latent channels start, in `Scaler`'s terms: its trend, its skew and two bends.
_NUMBER_CHANNELS = (
    (0.5, 0.5, 0.0, 0.0, 0.0, 0.0),
    (1.0, -1.0, 0.0, 0.0, 0.0, 0.0),
    (0.0, 0.0, 0.75, 0.0, 0.0, 0.0),
    (0.0, 0.0, 0.0, 0.5, 0.0, 0.0),
)
_LATENT = len(_NUMBER_CHANNELS)
RIDGES = 3
_HEAD_WIDTH = 32
_DECODER_WIDTH = 8
_MOST_DECODED_LEVELS = 12


class _Decay(NamedTuple):
    """Each group's squared weights cost this much against the log likelihood of all training rows."""

    linear: float = 30.0
    hidden: float = 5.0
    parents: float = 1.0
    ridges: float = 10.0
    numbers: float = 10.0
    levels: float = 3.0


_DECAY = _Decay()


def schedule_for(rows: int) -> Schedule:
    steps = round(10 * max(1, rows / 500) ** 0.45)
    return Schedule(20, steps, batch_rows=128, learning_rate=0.02, anneal=True, hiding=0.7)


class Start(NamedTuple):
    """What a member is told by the graph search and its training rows."""

    graph: Tensor  # [m, d, d] acyclic
    ridges: Tensor  # [m, RIDGES, d] frequencies over the outcome's parents; 0 for any other node
    rows: Tensor  # [m]
    base_rate: Tensor  # [m, c] the best constant output
    noise: Tensor  # [m] the share of a numeric outcome's variance that its parents leave


class DefaultNetwork(JointNetwork):
    decay_scale: Tensor

    def __init__(self, nodes: Nodes, draws: Draws, kappa: Tensor, start: Start) -> None:
        super().__init__(nodes, kappa, start.graph, (start.graph > 0).float())
        # A squared error is 2 × noise log likelihoods, and a standard deviation is about two logits.
        self.register_buffer("decay_scale", (1 if nodes.classes else 2 * start.noise * 2**2) / start.rows)
        self.ridges = _Ridges(nodes, draws, start.ridges)
        self.encoder = _Encoder(nodes, draws)
        self.outcome_head = _Head(nodes, draws, start.base_rate)
        self.decoder = _Decoder(nodes, draws)

    def encode(self, batch: Batch) -> Tensor:
        return self.encoder.forward(batch)

    def cell_losses(self, messages: Tensor, batch: Batch) -> Tensor:
        return self.decoder.forward(messages, batch)

    def head(self, latent: Tensor, messages: Tensor, batch: Batch) -> Tensor:
        outputs = self.outcome_head.forward(latent.flatten(1, 2), messages[:, self.nodes.outcome])
        return outputs + self.ridges.forward(batch)

    def penalty(self) -> Tensor:
        # Decay scales with κ, so that κ weighs the two tasks and does nothing else.
        decay = self.kappa * (self.encoder.decay() + self.outcome_head.decay() + self.ridges.decay())
        return (decay + member_sum(self.adjacency().abs())) * self.decay_scale


class _Encoder(nn.Module):
    """Smooth functions of a number, a vector for a level, and a vector for a blank cell."""

    number_start: Tensor
    level_start: Tensor
    first_level: Tensor

    def __init__(self, nodes: Nodes, draws: Draws) -> None:
        super().__init__()
        start = torch.tensor(_NUMBER_CHANNELS).repeat(nodes.numbers, 1, 1)
        start[_is_boolean(nodes)] = 0
        start[_is_boolean(nodes), 0, 0] = 1
        sizes = torch.tensor([0] + [len(column.levels) + 1 for column in nodes.categories])
        self.register_buffer("number_start", start)
        self.register_buffer("level_start", draws.uniform(_LATENT, int(sizes.sum()), bound=0.5))
        self.register_buffer("first_level", sizes.cumsum(0)[:-1, None])
        # Learnt as changes from the start, which is where decay pulls them.
        self.numbers = nn.Parameter(draws.zeros(*start.shape))
        self.levels = nn.Parameter(torch.zeros_like(self.level_start))
        self.blank = nn.Parameter(draws.zeros(len(nodes), _LATENT, 1))

    def forward(self, batch: Batch) -> Tensor:
        """[m, d, l, b]"""
        features, parts = batch.features, []
        if self.numbers.numel():
            parts.append((self.number_start + self.numbers) @ features.terms)
        if self.levels.numel():
            table = self.level_start + self.levels
            level = (features.slot + self.first_level).flatten(1)[:, None].expand(len(table), _LATENT, -1)
            parts.append(
                table.gather(2, level).view(len(table), _LATENT, len(self.first_level), -1).transpose(1, 2)
            )
        return torch.lerp(self.blank, torch.cat(parts, dim=1), batch.visible[:, :, None])

    def decay(self) -> Tensor:
        return _DECAY.numbers * _squares(self.numbers, self.blank) + _DECAY.levels * _squares(self.levels)


class _Head(nn.Module):
    """A linear path and one hidden layer. Both read every predictor, and the parents' message cheaply."""

    def __init__(self, nodes: Nodes, draws: Draws, base_rate: Tensor) -> None:
        super().__init__()
        self.linear = Dense(draws, len(nodes) * _LATENT, nodes.outputs, gain=0)
        self.hidden = Dense(draws, len(nodes) * _LATENT, _HEAD_WIDTH, gain=0.5)
        self.parents_linear = Dense(draws, _LATENT, nodes.outputs, gain=0)
        self.parents_hidden = Dense(draws, _LATENT, _HEAD_WIDTH, gain=0.5)
        self.last = Dense(draws, _HEAD_WIDTH, nodes.outputs, gain=0.1)
        self.last.bias.data[:, :, 0] = base_rate

    def forward(self, latent: Tensor, message: Tensor) -> Tensor:
        """latent: [m, d × l, b]; message: [m, l, b] -> [m, c, b]"""
        hidden = functional.silu(self.hidden(latent) + self.parents_hidden(message))
        return self.last.forward(hidden) + self.linear.forward(latent) + self.parents_linear.forward(message)

    def decay(self) -> Tensor:
        return (
            _DECAY.linear * _squares(self.linear.weight)
            + _DECAY.hidden * _squares(self.hidden.weight, self.last.weight)
            + _DECAY.parents * _squares(self.parents_linear.weight, self.parents_hidden.weight)
        )


class _Ridges(nn.Module):
    """The head's sinusoids of several parents. One is silent in a row that lacks any of its parents."""

    reads: Tensor

    def __init__(self, nodes: Nodes, draws: Draws, frequencies: Tensor) -> None:
        super().__init__()
        self.register_buffer("reads", (frequencies != 0).float())
        self.frequencies = nn.Parameter(frequencies)
        self.amplitudes = nn.Parameter(draws.zeros(nodes.outputs, 2 * RIDGES))

    def forward(self, batch: Batch) -> Tensor:
        """[m, c, b]"""
        angles = (self.frequencies * self.reads) @ batch.features.value
        used = self.reads.amax(2, keepdim=True)
        whole = (used - self.reads @ (1 - batch.visible)).relu()
        # Scaled up, so that a strong ridge reaches its size before other weights chase it.
        return 3 * self.amplitudes @ torch.cat([angles.sin() * whole, angles.cos() * whole], dim=1)

    def decay(self) -> Tensor:
        return _DECAY.ridges * _squares(self.amplitudes)


class _Decoder(nn.Module):
    """A small network for each column, with a normal, Bernoulli or categorical likelihood."""

    is_boolean: Tensor

    def __init__(self, nodes: Nodes, draws: Draws) -> None:
        super().__init__()
        most_levels = max((len(column.levels) for column in nodes.categories), default=1)
        self.classes = min(most_levels, _MOST_DECODED_LEVELS)
        self.register_buffer("is_boolean", _is_boolean(nodes)[:, None])
        self.hidden = Dense(draws, _LATENT, _DECODER_WIDTH, groups=(len(nodes),))
        self.numbers = Dense(draws, _DECODER_WIDTH, 1, groups=(nodes.numbers,))
        self.levels = Dense(draws, _DECODER_WIDTH, self.classes, groups=(len(nodes.categories),))

    def forward(self, messages: Tensor, batch: Batch) -> Tensor:
        """[m, d, l, b] -> each cell's loss, [m, d, b]"""
        features = batch.features
        hidden = functional.silu(self.hidden(messages))
        of_numbers, of_levels = hidden.split([features.terms.shape[1], features.slot.shape[1]], dim=1)
        guess, truth = self.numbers(of_numbers)[:, :, 0], features.terms[:, :, 0]
        numbers = torch.where(
            self.is_boolean, functional.softplus(-guess * truth.sign()), (guess - truth) ** 2 / 2
        )
        # The rarest levels share the last class.
        level = (features.slot - 1).clamp(0, self.classes - 1)[:, :, None]
        levels = -self.levels(of_levels).log_softmax(2).gather(2, level)[:, :, 0]
        return torch.cat([numbers, levels], dim=1)


def _is_boolean(nodes: Nodes) -> Tensor:
    return torch.tensor(
        [column.kind == "boolean" for column in nodes.columns[: nodes.numbers]], dtype=torch.bool
    )


def _squares(*weights: Tensor) -> Tensor:
    """[m] the sum of squares."""
    return member_sum(torch.cat([weight.flatten(1) for weight in weights], dim=1) ** 2)
