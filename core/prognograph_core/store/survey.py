"""What a model's ledger and folder say between them, and where they disagree."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Literal, NamedTuple

from prognograph_core.bundles.decisions import Decision
from prognograph_core.bundles.verdicts import ValidationRecord
from prognograph_core.store.disk import stamp
from prognograph_core.store.layout import DECISIONS, POINTER_FILE, Layout, record_file, validations_of
from prognograph_core.store.ledger import Ledger, Pointer

type Part = Literal["folder", "live", "ledger", "decisions", "validations", "versions", "fingerprints"]
type Records = Mapping[str, str | None]


class Damage(NamedTuple):
    part: Part
    path: Path
    problem: str

    def __str__(self) -> str:
        return f"{self.path} {self.problem}"


@dataclass(frozen=True)
class Survey:
    """The model as it should be. `damage` leaves out the versions, which take longer to check."""

    pointer: Pointer
    records: Records
    damage: tuple[Damage, ...]
    unfinished: tuple[str, ...]  # files that a writer has yet to write, or was killed before it wrote
    lacks_decisions: bool  # some are gone with no copy, and no repair has recorded that

    @cached_property
    def history(self) -> list[Decision]:
        return list(_decisions(self.records).values())

    def last_validation(self, version: str) -> ValidationRecord | None:
        subfolder = validations_of(version)
        text = self.records.get(record_file(subfolder, last_number(self.records, subfolder)))
        return ValidationRecord.model_validate_json(text) if text else None


def last_number(records: Records, subfolder: str) -> int:
    return max(_numbers(records, subfolder), default=0)


def survey(layout: Layout) -> Survey:
    """Readers take no lock, so what looks like damage is believed only if no writer came in between."""
    while True:
        before = stamp(layout.ledger)
        found = _Surveyor(layout).survey()
        if not found.damage or stamp(layout.ledger) == before:
            return found


class _Surveyor:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._live_path = layout.folder / POINTER_FILE
        self._damage: dict[Path, Damage] = {}

    def survey(self) -> Survey:
        layout = self._layout
        ledger = self._read("ledger", layout.ledger, self._own_ledger)
        live = self._read("live", self._live_path, Pointer.from_bytes)
        if not (live and live.revision) and not os.path.lexists(layout.ledger):
            self._damage.pop(layout.ledger, None)  # it never had one
        records = self._records(ledger)
        lacks_decisions = False
        if ledger and not (live and _follows(live, ledger.pointer)):
            pointer = ledger.pointer
            if live != pointer:
                self._note("live", self._live_path, "differs from the ledger")
        else:
            if ledger:
                self._note("ledger", layout.ledger, f"is older than {POINTER_FILE}")
            pointer = self._without_ledger(live, _decisions(records))
            lacks_decisions = self._note_lost_decisions(pointer, records)
        unfinished = ledger.writing if ledger else ()
        for file in unfinished:
            self._damage.pop(layout.folder / file, None)
        if pointer.in_doubt:
            self._note("live", self._live_path, "was lost, and no version has been promoted since")
        if ledger and not layout.folder.is_dir():
            self._note("folder", layout.folder, "is missing")
        pointer = pointer.changed(decisions=max(pointer.decisions, last_number(records, DECISIONS)))
        damage = tuple(self._damage.values()) if layout.exists() else ()
        return Survey(pointer, records, damage, unfinished, lacks_decisions)

    def _own_ledger(self, content: bytes) -> Ledger:
        ledger = Ledger.from_bytes(content)
        if ledger.name != self._layout.name:
            raise ValueError("it is another model's")
        return ledger

    def _records(self, ledger: Ledger | None) -> Records:
        records = dict(ledger.records) if ledger else {}
        copied = [file for file, text in records.items() if text]
        for file in dict.fromkeys([*copied, *self._layout.record_files()]):
            is_decision = file.startswith(DECISIONS)
            part: Part = "decisions" if is_decision else "validations"
            path = self._layout.folder / file
            text = self._read(part, path, bytes.decode)
            if records.get(file):
                if text != records[file]:
                    self._note(part, path, "differs from the ledger")
                continue
            try:
                (Decision if is_decision else ValidationRecord).model_validate_json(text or "")
            except ValueError:
                self._note(part, path, "is damaged")
                text = None
            if ledger:
                self._note(part, path, "is not in the ledger")
            records[file] = text
        return records

    def _without_ledger(self, live: Pointer | None, decisions: Mapping[int, Decision]) -> Pointer:
        """`live.json` stands if the decisions bear it out."""
        if live and _is_borne_out(live, decisions):
            if decisions and max(decisions) > live.decisions:
                self._note("live", self._live_path, "lacks the last decision")
            return live
        self._note("live", self._live_path, "disagrees with the decisions")
        suggested = reduce(Pointer.after, decisions.values(), Pointer(version=None))
        if live and live.revision:
            suggested = suggested.changed(revision=live.revision, seals=live.seals)
        return suggested.changed(in_doubt=self._layout.exists())

    def _note_lost_decisions(self, pointer: Pointer, records: Records) -> bool:
        numbers = _numbers(records, DECISIONS)
        expected = max([pointer.decisions, *numbers])
        if absent := expected - len(numbers):
            self._note("decisions", self._layout.folder / DECISIONS, f"lacks {absent} of {expected} records")
        return len(_decisions(records)) < expected

    def _read[T](self, part: Part, path: Path, parse: Callable[[bytes], T]) -> T | None:
        try:
            return parse(path.read_bytes())
        except FileNotFoundError, NotADirectoryError:
            self._note(part, path, "is missing")
        except OSError as error:
            self._note(part, path, f"cannot be read: {error.strerror}")
        except ValueError:
            self._note(part, path, "is damaged")
        return None

    def _note(self, part: Part, path: Path, problem: str) -> None:
        """The first problem found with a file is the most exact."""
        self._damage.setdefault(path, Damage(part, path, problem))


def _follows(later: Pointer, earlier: Pointer) -> bool:
    """Whether it is a later revision of the same model's."""
    return later.revision > earlier.revision and earlier.seals.items() <= later.seals.items()


def _is_borne_out(live: Pointer, decisions: Mapping[int, Decision]) -> bool:
    later = [decision.before for number, decision in decisions.items() if number > live.decisions]
    if live.revision:
        return not later
    # Release 0.1.0 wrote a decision and then the pointer, and could be killed in between.
    if later not in ([], [live.version]):
        return False
    last = decisions.get(live.decisions)
    return not last or last.live == live.version


def _decisions(records: Records) -> dict[int, Decision]:
    texts = {number: records[record_file(DECISIONS, number)] for number in _numbers(records, DECISIONS)}
    return {number: Decision.model_validate_json(text) for number, text in texts.items() if text}


def _numbers(records: Records, subfolder: str) -> list[int]:
    return sorted(int(Path(file).stem) for file in records if file.startswith(f"{subfolder}/"))
