"""The folder of versioned bundles, with each model's live version and history."""

from prognograph_core.store.store import Store

__all__ = ["Store"]
