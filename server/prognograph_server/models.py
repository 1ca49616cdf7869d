"""The versions in memory, kept in step with the store."""

import logging
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from prognograph_core.bundles.bundle import MANIFEST_FILE
from prognograph_core.bundles.decisions import Decision
from prognograph_core.bundles.verdicts import ValidationRecord
from prognograph_core.errors import BundleError, NotFoundError, quoted, unknown_name
from prognograph_core.scoring.runner import check_device
from prognograph_core.scoring.scorer import Scorer
from prognograph_core.store import Pointer, Store
from prognograph_core.whatif.network import CausalNetwork, no_mechanisms
from prognograph_server.monitor import Monitor

_MAX_PINNED = 8
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    name: str
    version: str
    stamp: int  # a store that was rebuilt has other models under the same numbers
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
        self._pinned: dict[tuple[str, str], Loaded] = {}
        self._pinning = threading.Lock()
        self._pointers: dict[str, Pointer] = {}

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
        """Load what has gone live or into shadow. If that fails, the version in memory serves on."""
        failing = {}
        for name in self.store.names():
            try:
                self._follow(name, self.store.pointer(name))
            except Exception as error:  # onnxruntime's errors share no narrower base
                failing[name] = str(error)
                if self.failing.get(name) != failing[name]:
                    self.failures = self.failures + Counter([name])
                    _log.error("cannot load a model", extra={"fields": {"model": name, "reason": str(error)}})
        self.failing = failing
        with self._pinning:
            self._pinned = {key: pinned for key, pinned in self._pinned.items() if self._is_current(pinned)}

    def _follow(self, name: str, pointer: Pointer) -> None:
        if pointer.withheld:
            return
        live = self._kept_or_loaded(self.live.get(name), name, pointer.version, "live")
        if live is not self.live.get(name):
            self.live = self.live | {name: live}
        shadow = self.shadows.get(name)
        if pointer.shadow:
            self.shadows = self.shadows | {name: self._kept_or_loaded(shadow, name, pointer.shadow, "shadow")}
        elif shadow:
            self.shadows = {key: loaded for key, loaded in self.shadows.items() if key != name}
        if self._pointers.get(name) != pointer:
            if runs := [decision for decision in self.store.history(name) if decision.is_retraining]:
                self.retrainings = self.retrainings | {name: runs[-1]}
            self._pointers[name] = pointer
        validations = {key: record for key, record in self.validations.items() if key != name}
        with suppress(BundleError):  # the model serves on, and its check goes stale
            if record := self.store.last_validation(name, live.version):
                validations[name] = record
        self.validations = validations

    def _kept_or_loaded(self, current: Loaded | None, name: str, version: str, role: str) -> Loaded:
        if current and current.version == version and self._is_current(current):
            return current
        loaded = self._load(name, version)
        _log.info("loaded a model", extra={"fields": {"model": name, "version": version, "role": role}})
        return loaded

    def _pin(self, name: str, version: str) -> Loaded:
        with self._pinning:
            if (name, version) not in self._pinned:
                try:
                    loaded = self._load(name, version, is_pinned=True)
                except NotFoundError:
                    raise
                except Exception:  # its text has the store's paths
                    raise BundleError(
                        f"version {quoted(version)} of {quoted(name)} cannot be loaded"
                    ) from None
                self._pinned = dict([*self._pinned.items(), ((name, version), loaded)][-_MAX_PINNED:])
            return self._pinned[name, version]

    def _load(self, name: str, version: str, is_pinned: bool = False) -> Loaded:
        stamp = self._stamp(name, version)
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
        return Loaded(name, version, stamp, scorer, Monitor(scorer), network)

    def _is_current(self, loaded: Loaded) -> bool:
        try:
            return self._stamp(loaded.name, loaded.version) == loaded.stamp
        except OSError, NotFoundError:
            return False

    def _stamp(self, name: str, version: str) -> int:
        return (self.store.path(name, version) / MANIFEST_FILE).stat().st_mtime_ns
