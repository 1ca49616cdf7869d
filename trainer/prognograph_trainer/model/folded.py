"""The default preset's members as they are served: the same sums, with the constant ones done beforehand.

Until a cell is blank, the encoder and the head's first layer are both linear, and so are one matrix for the
numbers' terms. Folding is part of the traced graph, which keeps the trained
weights under their own names, and onnxruntime does it as it loads.

Shapes: p predictors, f terms of the numbers, l channels, h units of the first layer.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from prognograph_trainer.model.default import LATENT, DefaultNetwork
from prognograph_trainer.model.scaler import Scaler
from prognograph_trainer.statistics.encoding import SMOOTH_TERMS, soft_clip

DOMAIN = "prognograph"


class Folding(nn.Module):
    """Where each term comes from. All but the first of a flag's are always 0, and are left out."""

    # Nodes, none of them the outcome.
    nodes: Tensor  # [p] the numbers, and then the categories
    numbers: Tensor
    bent: Tensor  # the numbers with more than one term
    categories: Tensor
    of_term: Tensor  # [f]
    is_level: Tensor  # 0 for each entry of the encoder's table that stands for a blank
    sources: Tensor  # [f] among all the numbers' terms
    by_number: Tensor  # [numbers, SMOOTH_TERMS] where each is among the f, or 0

    def __init__(self, scaler: Scaler) -> None:
        super().__init__()
        count = scaler.nodes.numbers
        nodes = np.delete(np.arange(len(scaler.nodes)), scaler.nodes.outcome)
        numbers = nodes[nodes < count]
        bent = numbers[scaler.term_used.numpy()[numbers, 1, 0] > 0]
        sources = np.append(numbers * SMOOTH_TERMS, bent[:, None] * SMOOTH_TERMS + np.arange(1, SMOOTH_TERMS))
        positions = np.zeros(count * SMOOTH_TERMS, int)
        positions[sources] = np.arange(len(sources))
        ranks = [rank for column in scaler.nodes.categories for rank in range(len(column.levels) + 1)]
        by_name = {
            "nodes": nodes,
            "numbers": numbers,
            "bent": bent,
            "categories": nodes[nodes >= count],
            "of_term": sources // SMOOTH_TERMS,
            "sources": sources,
            "by_number": positions.reshape(count, SMOOTH_TERMS)[numbers],
        }
        for name, indices in by_name.items():
            self.register_buffer(name, torch.tensor(indices, dtype=torch.long))
        self.register_buffer("is_level", (torch.tensor(ranks) > 0).float())
        self.counts = len(numbers), len(bent), len(nodes) - len(numbers)

    def forward(self, values: Tensor, scaler: Scaler, network: DefaultNetwork) -> Tensor:
        """`Lookup.values`, [p, b] -> [m, c, b], as `network.predict` gives."""
        encoder = network.encoder
        head = network.outcome_head
        m, h = map(int, head.first.weight.shape[:2])
        numbers, _, categories = self.counts
        p = numbers + categories
        weights = head.first_weights(network.into_outcome()).view(m, h, -1, LATENT)

        def fold(nodes: Tensor, channels: Tensor) -> Tensor:
            """[n], [m, l, n] -> [m × h, n]"""
            return (weights[:, :, nodes] * channels.transpose(1, 2)[:, None]).sum(3).view(m * h, -1)

        missing = values.isnan()
        blank = missing.float()
        values = values.masked_fill(missing, 0)
        first = head.first.bias.view(m * h, 1)
        shown = []  # [nodes, m × l, b]
        if numbers:
            terms = self._terms(values, scaler) * (1 - blank)[scaler.indices[self.of_term]]
            channels = (
                (encoder.number_start + encoder.numbers) * scaler.term_used.transpose(1, 2)
            ).transpose(1, 2)
            first = torch.addmm(first, fold(self.of_term, channels.flatten(2)[:, :, self.sources]), terms)
            shown.append(channels.flatten(0, 1).transpose(0, 1)[self.numbers] @ terms[self.by_number])
        if categories:
            starts = encoder.first_level[self.categories - scaler.nodes.numbers]
            entries = values[scaler.indices[self.categories]].long() + starts
            table = ((encoder.level_start + encoder.levels) * self.is_level).flatten(0, 1).T
            levels = table[entries].transpose(1, 2)
            shown.append(levels)
            latent = levels.reshape(categories, m, -1).transpose(0, 1).reshape(m, categories * LATENT, -1)
            first = first + (weights[:, :, self.categories].flatten(2) @ latent).view(m * h, -1)

        # A blank cell is filled in from its neighbours, and that is linear too.
        is_filled = blank[scaler.indices[self.nodes]]
        borrowing = (encoder.borrowing * encoder.neighbours)[:, self.nodes][:, :, self.nodes]
        borrowed = borrowing @ torch.cat(shown).view(p, m, -1).transpose(0, 1)
        borrowed = borrowed.view(m, p, LATENT, -1) * is_filled[:, None]
        mixed = (weights.transpose(1, 2) @ (encoder.mixing + torch.eye(LATENT)))[:, self.nodes]
        filled = mixed.transpose(1, 2).flatten(2) @ borrowed.view(m, p * LATENT, -1)
        of_blanks = fold(self.nodes, encoder.blank[:, self.nodes, :, 0].transpose(1, 2))
        filled = torch.addmm(filled.view(m * h, -1), of_blanks, is_filled)
        return head.outputs(_AddIf.apply(blank.max().bool(), first, filled).view(m, h, -1))

    def _terms(self, values: Tensor, scaler: Scaler) -> Tensor:
        """[f, b]"""
        terms = [soft_clip(values[scaler.indices[self.numbers]])]
        if bent := self.counts[1]:
            z = values[scaler.indices[self.bent][:, None]]
            terms.append(
                torch.cat(scaler.bent_terms(z, self.bent), dim=1).view(bent * (SMOOTH_TERMS - 1), -1)
            )
        return torch.cat(terms) - scaler.term_mean.view(-1, 1)[self.sources]


class _AddIf(torch.autograd.Function):
    """Marks a sum whose second part is 0 unless a condition holds. `export` makes a branch of it."""

    @staticmethod
    def forward(context: Any, condition: Tensor, first: Tensor, second: Tensor) -> Tensor:
        return first + second

    @staticmethod
    def symbolic(graph: Any, condition: Any, first: Any, second: Any) -> Any:
        return graph.op(f"{DOMAIN}::AddIf", condition, first, second).setType(first.type())
