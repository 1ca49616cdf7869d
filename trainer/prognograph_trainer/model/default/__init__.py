"""The `default` preset: an encoder, decoder and likelihood for each column, on a searched graph.

A decay is what a group's squared weights cost against the log likelihood of all training rows.
"""

from prognograph_trainer.model.default.network import DefaultNetwork, Start, schedule_for

__all__ = ["DefaultNetwork", "Start", "schedule_for"]
