"""The versions in memory, kept in step with the store."""

import logging
import threading
import time
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from prognograph_core.bundles.decisions import Decision
from prognograph_core.bundles.verdicts import ValidationRecord
from prognograph_core.errors import BundleError, NotFoundError, quoted, unknown_name
from prognograph_core.scoring.runner import check_device
from prognograph_core.scoring.scorer import Scorer
from prognograph_core.store import Store
from prognograph_core.store.ledger import Pointer
from prognograph_core.store.survey import Damage, Survey
from prognograph_core.store.watch import Watch
from prognograph_core.whatif.network import CausalNetwork, no_mechanisms
from prognograph_server.monitor import Monitor

_MAX_PINNED = 8
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    name: str
    version: str
    checksum: str  # a store that was rebuilt has other models under the same numbers
    scorer: Scorer
    monitor: Monitor
    _network: CausalNetwork | None

    @property
    def outcome(self) -> str:
        return self.scorer.schema.outcome.name

    @property
    def network(self) -> CausalNetwork:
        if self._network is None:
            raise no_mechanisms(self.name, self.version)
        return self._network

    def is_stored_in(self, pointer: Pointer) -> bool:
        seal = pointer.seals.get(self.version)
        return seal is None or seal.manifest == self.checksum


class Models:
    """Reading needs no lock: a dictionary is replaced whole, and a call keeps the version it began with."""

    def __init__(self, store: Store, device: Literal["cpu", "cuda"]) -> None:
        check_device(device)
        self.store, self._device = store, device
        self.live: dict[str, Loaded] = {}
        self.shadows: dict[str, Loaded] = {}
        self.retrainings: dict[str, Decision] = {}
        self.validations: dict[str, ValidationRecord] = {}  # the latest, of the live version
        self.failing: dict[str, str] = {}
        self.failures: Counter[str] = Counter()
        self.damage: dict[str, list[Damage]] = {}  # has every model, with a list that should be empty
        self.looked = time.monotonic()  # when a look at the whole store last ended
        self._pinned: dict[tuple[str, str], Loaded] = {}
        self._replacing_pinned = threading.Lock()
        self._watches: dict[str, Watch] = {}

    def is_ready(self, name: str, version: str) -> bool:
        """Whether `get` would answer without reading the store."""
        live = self.live.get(name)
        return not (live and version) or version == live.version or (name, version) in self._pinned

    def get(self, name: str, version: str = "") -> Loaded:
        """The live version, unless another is named."""
        live = self.live.get(name)
        if live is None:
            raise NotFoundError(unknown_name("model", name, self.live))
        if not version or version == live.version:
            return live
        return self._pinned.get((name, version)) or self._pin(name, version)

    def refresh(self) -> None:
        """Load what has gone live or into shadow, and look for damage.

        Whatever happens to its files, a version serves on until another is promoted or it is retired.
        """
        names = sorted({*self.store.names(), *self.live})
        self._watches = {name: self._watches.get(name) or self.store.watch(name) for name in names}
        failing = {}
        for name, watch in self._watches.items():
            try:
                self._follow(name, watch.look())
            except Exception as error:  # onnxruntime's errors share no narrower base
                failing[name] = str(error)
                if self.failing.get(name) != failing[name]:
                    self.failures = self.failures + Counter([name])
                    _log.error("cannot load a model", extra={"fields": {"model": name, "reason": str(error)}})
        self.failing = failing
        self.damage = {name: self._inspect(name, watch) for name, watch in self._watches.items()}
        self.looked = time.monotonic()

    def _follow(self, name: str, found: Survey) -> None:
        pointer = found.pointer
        self._unpin(name, pointer)
        if name in self.live and (pointer.in_doubt or not (pointer.version or pointer.revision)):
            return  # nothing says what should serve instead
        if not (pointer.served or pointer.in_doubt):
            self._drop(name)
            return
        live = self._kept_or_loaded(self.live.get(name), name, pointer.live_version(name), pointer, "live")
        runs = [decision for decision in found.history if decision.is_retraining]
        self.retrainings = _with(self.retrainings, name, runs[-1] if runs else None)
        self.validations = _with(self.validations, name, found.last_validation(live.version))
        self.live = _with(self.live, name, live)
        shadow = self.shadows.get(name)
        if shadow and shadow.version != pointer.shadow:
            self.shadows = _with(self.shadows, name, None)
        if pointer.shadow:
            shadow = self._kept_or_loaded(shadow, name, pointer.shadow, pointer, "shadow")
            self.shadows = _with(self.shadows, name, shadow)

    def _drop(self, name: str) -> None:
        if name in self.live:
            _log.info("dropped a model", extra={"fields": {"model": name}})
        self.shadows = _with(self.shadows, name, None)
        self.live = _with(self.live, name, None)
        self.retrainings = _with(self.retrainings, name, None)
        self.validations = _with(self.validations, name, None)

    def _inspect(self, name: str, watch: Watch) -> list[Damage]:
        in_memory = [*self._pinned.values(), *self.shadows.values(), *self.live.values()]
        try:
            damage = watch.damage({own.version: own.checksum for own in in_memory if own.name == name})
        except Exception as error:  # whatever is wrong with one model, the others are looked at
            damage = [Damage("folder", self.store.root / name, f"cannot be checked: {type(error).__name__}")]
        if damage and damage != self.damage.get(name):
            fields = {"model": name, "reason": str(damage[0]), "problems": len(damage)}
            _log.error("the store is damaged", extra={"fields": fields})
        return damage

    def _kept_or_loaded(
        self, current: Loaded | None, name: str, version: str, pointer: Pointer, role: str
    ) -> Loaded:
        if current and current.version == version and current.is_stored_in(pointer):
            return current
        loaded = self._load(name, version)
        _log.info("loaded a model", extra={"fields": {"model": name, "version": version, "role": role}})
        return loaded

    def _pin(self, name: str, version: str) -> Loaded:
        try:
            loaded = self._load(name, version, is_pinned=True)
        except NotFoundError:
            raise
        except Exception:  # its text has the store's paths
            raise BundleError(f"version {quoted(version)} of {quoted(name)} cannot be loaded") from None
        with self._replacing_pinned:
            self._pinned = dict([*self._pinned.items(), ((name, version), loaded)][-_MAX_PINNED:])
        return loaded

    def _unpin(self, name: str, pointer: Pointer) -> None:
        def is_over(pinned: Loaded) -> bool:
            return (
                pointer.retired or pinned.version in pointer.written_off or not pinned.is_stored_in(pointer)
            )

        with self._replacing_pinned:
            self._pinned = {
                key: own for key, own in self._pinned.items() if own.name != name or not is_over(own)
            }

    def _load(self, name: str, version: str, is_pinned: bool = False) -> Loaded:
        bundle = self.store.read(name, version)
        if is_pinned and not self.store.may_serve(name, version, bundle):
            raise NotFoundError(
                f"version {version} of {quoted(name)} is not served until it is promoted, "
                "as its verdict is not to use it"
            )
        scorer = Scorer(bundle, self._device)
        # The first run is slow, and proves that the model runs at all.
        if not np.isfinite(scorer.run(np.full((1, len(scorer.schema.predictors)), np.nan))).all():
            raise BundleError(f"version {version} does not give finite predictions")
        network = CausalNetwork(name, version, bundle, scorer.run) if bundle.mechanisms else None
        return Loaded(name, version, bundle.checksum, scorer, Monitor(scorer), network)


def _with[T](models: dict[str, T], name: str, value: T | None) -> dict[str, T]:
    """A copy, in which None removes the name."""
    if value is None:
        return {key: own for key, own in models.items() if key != name}
    return models | {name: value}
