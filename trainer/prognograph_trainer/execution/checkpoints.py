"""Finished splits of a run, kept on disk until the run ends so that an interrupted one resumes."""

import hashlib
import shutil
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from prognograph_trainer.execution.tasks import Arrays

_KEPT_SECONDS = 7 * 24 * 3600


class Checkpoints:
    """They hold patients' held-out predictions, so only their owner may read them."""

    def __init__(self, root: Path, run: str) -> None:
        """`run` describes the data and settings. Other code may give other results, so that counts too."""
        digest = hashlib.sha256(f"{run} {torch.__version__}".encode())
        for source in sorted(Path(__file__).parents[1].rglob("*.py")):
            digest.update(source.read_bytes())
        self._folder = root / f".unfinished-{digest.hexdigest()[:32]}"
        for other in root.glob(".unfinished-*"):
            with suppress(FileNotFoundError):
                if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(other, ignore_errors=True)

    def load(self, name: str) -> Arrays | None:
        # A power cut can leave a file short. The split is then fitted again.
        with suppress(OSError, EOFError, zipfile.BadZipFile), np.load(self._folder / f"{name}.npz") as saved:
            return dict(saved)
        return None

    def save(self, name: str, result: Arrays) -> None:
        # The same run, started twice, may finish and remove the folder at any moment.
        with suppress(FileNotFoundError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                np.savez(file, allow_pickle=False, **result)
            Path(file.name).replace(self._folder / f"{name}.npz")

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
