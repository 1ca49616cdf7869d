"""Which effect is wanted, and on what grounds it can be learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from prognograph_core.errors import InputError, check_seed
from prognograph_core.graphs.graph import CausalGraph
from prognograph_trainer.discovery.knowledge import Knowledge


@dataclass(frozen=True)
class Design:
    """Give a `graph`, the columns to `adjust` for, or say that the treatment was `randomised`.

    The fields are the arguments of `prognograph.effect`, which describes them.
    """

    treatment: str
    outcome: str
    graph: CausalGraph | None = None
    adjust: Sequence[str] | None = None
    randomised: bool = False
    population: Literal["all", "treated"] = "all"
    treated: str | None = None
    control: str | None = None
    event: Sequence[str] = ()
    time: str | None = None
    horizon: float | str | None = None
    censored: Sequence[str] = ()
    competing: bool = False
    weight: str | None = None
    ignore: Sequence[str] = ()
    by: Sequence[str] = ()
    group: str | None = None
    knowledge: Knowledge = field(default_factory=Knowledge)
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    allow: Sequence[str] = ()
    per_patient: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if self.graph is None and self.adjust is None and not self.randomised:
            raise InputError(
                "say how to deal with confounding: pass `graph=`, `adjust=` or `randomised=True`"
            )
        if self.graph and self.randomised:
            raise InputError("pass `graph=` or `randomised=True`, not both")
        if self.population not in ("all", "treated"):
            raise InputError(f"the population is all or treated, not {self.population!r}")
        if self.treatment == self.outcome or {self.treatment, self.outcome} & set(self.covariates):
            raise InputError(
                "the treatment, the outcome and the columns of `adjust=` and `by=` must all differ"
            )

    @property
    def covariates(self) -> tuple[str, ...]:
        return (*(self.adjust or ()), *self.by)
