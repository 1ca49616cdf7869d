"""Treatment effects from a table. They never come from the outcome model."""

from prognograph_trainer.effects.analysis import estimate_effect
from prognograph_trainer.effects.design import Design
from prognograph_trainer.effects.effect import Effect

__all__ = ["Design", "Effect", "estimate_effect"]
