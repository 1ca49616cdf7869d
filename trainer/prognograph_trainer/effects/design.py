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

    With `adjust`, a graph or the tiers of `knowledge` check the columns. `by` names subgroups. Rows of one
    `group` count as one patient's. `event` has the outcome's values whose risk is wanted.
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
    by: Sequence[str] = ()
    group: str | None = None
    knowledge: Knowledge = field(default_factory=Knowledge)
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()
    per_patient: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if self.graph is None and self.adjust is None and not self.randomised:
            raise InputError("say how to deal with confounding: pass --graph, --adjust or --randomised")
        if self.graph and self.randomised:
            raise InputError("pass --graph or --randomised, not both")
        if self.population not in ("all", "treated"):
            raise InputError(f"the population is all or treated, not {self.population!r}")
        if self.treatment == self.outcome or {self.treatment, self.outcome} & {
            *(self.adjust or ()),
            *self.by,
        }:
            raise InputError(
                "the treatment, the outcome and the columns of --adjust and --by must all differ"
            )
