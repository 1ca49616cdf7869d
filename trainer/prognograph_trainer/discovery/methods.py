"""The ways to search for a graph, and the settings that each takes."""

from dataclasses import dataclass
from typing import Literal, get_args

from prognograph_core.errors import InputError

type Method = Literal["joint", "order", "pc", "ges", "hill-climb", "mmhc"]

type ScoreName = Literal["bic", "aic", "bdeu"]
type TestName = Literal["mixed", "fisher-z", "chi2", "g2"]
_TESTING = ("pc", "mmhc")
_SCORING = ("order", "ges", "hill-climb", "mmhc")


@dataclass(frozen=True)
class Algorithm:
    """None leaves a setting at the method's default."""

    method: Method
    test: TestName | None = None
    score: ScoreName | None = None
    alpha: float | None = None

    def __post_init__(self) -> None:
        for name, kind in (("method", Method), ("test", TestName), ("score", ScoreName)):
            if (value := getattr(self, name)) not in (*get_args(kind.__value__), None):
                raise InputError(
                    f"the {name} must be one of {', '.join(get_args(kind.__value__))}, not {value!r}"
                )
        for name, takers in (("test", _TESTING), ("alpha", _TESTING), ("score", _SCORING)):
            if getattr(self, name) is not None and self.method not in takers:
                raise InputError(f"`{name}=` is for {', '.join(takers)}, and not for {self.method}")
        if self.alpha is not None and not 0 < self.alpha < 1:
            raise InputError(f"`alpha=` must be between 0 and 1, not {self.alpha:g}")

    @property
    def is_classical(self) -> bool:
        return self.score is not None or self.method not in ("joint", "order")
