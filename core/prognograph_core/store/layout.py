"""Where one model's files lie."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from prognograph_core.bundles.decisions import NUMBER
from prognograph_core.errors import InputError, quoted

POINTER_FILE = "live.json"
DECISIONS = "decisions"
FINGERPRINTS = "fingerprints"
VALIDATIONS = "validations"
SET_ASIDE = "damaged"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_LEDGERS = ".ledgers"


@dataclass(frozen=True)
class Layout:
    """A file given as text, such as `decisions/1.json`, is inside the model's folder."""

    root: Path
    name: str

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise InputError(
                f"{quoted(self.name)} cannot name a model: use up to 64 letters, digits, '_', '.' or '-', "
                "starting with a letter or digit"
            )

    @property
    def folder(self) -> Path:
        return self.root / self.name

    @property
    def ledger(self) -> Path:
        """Outside the folder, to outlast it."""
        return self.root / _LEDGERS / f"{self.name}.json"

    def exists(self) -> bool:
        """Whether anything of the model is left."""
        marks = [self.ledger, self.folder / POINTER_FILE, self.folder / DECISIONS]
        return any(map(os.path.lexists, marks)) or any(self.folder.glob("[1-9]*/manifest.json"))

    def numbered(self, subfolder: str = "", suffix: str = "") -> list[str]:
        """The numbers that name a subfolder's entries, in order. By default, the versions."""
        entries = (self.folder / subfolder).glob(f"*{suffix}")
        return sorted(filter(NUMBER.fullmatch, (e.name.removesuffix(suffix) for e in entries)), key=int)

    def record_files(self) -> list[str]:
        subfolders = [DECISIONS, *map(validations_of, self.numbered(VALIDATIONS))]
        return [record_file(sub, int(number)) for sub in subfolders for number in self.numbered(sub, ".json")]


def model_names(root: Path) -> list[str]:
    names = {entry.name for entry in root.glob("*")} | {file.stem for file in root.glob(f"{_LEDGERS}/*.json")}
    return sorted(name for name in names if _NAME.fullmatch(name) and Layout(root, name).exists())


def record_file(subfolder: str, number: int) -> str:
    return f"{subfolder}/{number}.json"


def validations_of(version: str) -> str:
    return f"{VALIDATIONS}/{version}"


def fingerprints_of(version: str) -> str:
    return f"{FINGERPRINTS}/{version}"
