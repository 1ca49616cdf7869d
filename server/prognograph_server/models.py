"""The live version of each model, kept in step with the store."""

import logging
from dataclasses import dataclass
from typing import Literal

import numpy as np

from prognograph_core.bundle import MANIFEST_FILE
from prognograph_core.errors import NotFoundError, unknown_name
from prognograph_core.graph import CausalGraph
from prognograph_core.manifest import Manifest
from prognograph_core.runner import Runner, check_device
from prognograph_core.store import Store

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LiveModel:
    name: str
    version: str
    manifest: Manifest
    graph: CausalGraph
    runner: Runner


class LiveModels:
    """A call holds on to the model it started with, so a swap needs no lock."""

    def __init__(self, store: Store, device: Literal["cpu", "cuda"]) -> None:
        check_device(device)
        self.loaded: dict[str, LiveModel] = {}
        self.failures: dict[str, str] = {}
        self._stamps: dict[str, tuple[str, int]] = {}
        self._store = store
        self._device = device

    def __getitem__(self, name: str) -> LiveModel:
        model = self.loaded.get(name)
        if model is None:
            raise NotFoundError(unknown_name("model", name, self.loaded))
        return model

    def refresh(self) -> None:
        """Load what has gone live. If that fails, the version in memory serves on."""
        failures = {}
        for name in self._store.names():
            try:
                version = self._store.live_version(name)
                # A store that was rebuilt has other models under the same numbers.
                stamp = (version, (self._store.path(name, version) / MANIFEST_FILE).stat().st_mtime_ns)
                if self._stamps.get(name) != stamp:
                    self.loaded = self.loaded | {name: self._load(name, version)}
                    self._stamps[name] = stamp
                    _log.info("serving %s version %s", name, version)
            except Exception as error:  # onnxruntime's errors share no narrower base
                failures[name] = str(error)
                if self.failures.get(name) != failures[name]:
                    _log.error("cannot load %s: %s", name, error)
        self.failures = failures

    def _load(self, name: str, version: str) -> LiveModel:
        bundle = self._store.read(name, version)
        runner = Runner(bundle.onnx_model, self._device)
        # The first run is slow, and proves that the model runs at all.
        runner.run(np.full((1, len(bundle.manifest.columns.predictors)), np.nan))
        return LiveModel(name, version, bundle.manifest, bundle.graph, runner)
