"""The members of a stack: their data, and their outputs split by split."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from prognograph_core.columns.cells import Floats
from prognograph_trainer.cohort.sampling import Rows
from prognograph_trainer.model.feed import Batch, Feed
from prognograph_trainer.model.job import Job
from prognograph_trainer.model.views import views_of


class Members:
    """Each of a job's splits, `copies` times over."""

    def __init__(self, job: Job, copies: int = 1) -> None:
        self.views = views_of(job.cohort, job.splits)
        self.nodes = self.views[0].scaler.nodes
        self.feed = Feed(job, self.views, copies)

    @torch.no_grad()
    def outputs(self, read: Callable[[Batch], Tensor], rows: Sequence[Rows]) -> list[Tensor]:
        """For each split, what `read` gives on its rows: [copies, c, rows] on the CPU."""
        outputs = torch.cat([read(batch) for batch in self.feed.scoring(rows)], dim=-1).cpu()
        by_split = outputs.chunk(len(rows))
        return [own[..., : len(own_rows)] for own, own_rows in zip(by_split, rows, strict=True)]

    def predictions(self, predict: Callable[[Batch], Tensor], rows: Sequence[Rows]) -> list[Floats]:
        """For each split, probabilities or values in the outcome's units: [copies, rows, c]."""
        pairs = zip(self.views, self.outputs(predict, rows), strict=True)
        return [view.scaler.to_outcome(outputs).transpose(1, 2).numpy() for view, outputs in pairs]
