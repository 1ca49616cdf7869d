"""A model's `live.json`, and its ledger, which holds a copy of that and of every record."""

import json
from typing import Annotated, Self

from pydantic import BaseModel, Field, JsonValue, TypeAdapter

from prognograph_core.bundles.checksums import fields_checksum
from prognograph_core.bundles.decisions import NUMBER, Decision, Version
from prognograph_core.errors import BundleError, NotFoundError, quoted
from prognograph_core.store.layout import DECISIONS, VALIDATIONS

type RecordFile = Annotated[
    str, Field(pattern=rf"^({DECISIONS}|{VALIDATIONS}/{NUMBER.pattern})/{NUMBER.pattern}\.json$")
]
_FIELDS = TypeAdapter(dict[str, JsonValue])
_RELEASED_FIELDS = {"version", "earlier", "shadow", "decisions"}  # of 0.1.0, which wrote no checksum


class _Checked(BaseModel, frozen=True):
    """A file with a checksum of its own."""

    def to_bytes(self) -> bytes:
        fields = self.model_dump(mode="json")
        return json.dumps(fields | {"checksum": fields_checksum(fields)}).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        fields = _FIELDS.validate_json(content)
        stated = fields.pop("checksum", None)
        is_released = not stated and fields.get("version") and fields.keys() <= _RELEASED_FIELDS
        if stated != fields_checksum(fields) and not is_released:
            raise ValueError("it does not match its checksum")
        return cls.model_validate(fields)


class Seal(BaseModel, frozen=True):
    """The checksums that tie a version's number to its files."""

    manifest: str
    fingerprints: str | None = None


class Pointer(_Checked, frozen=True):
    version: Version | None
    earlier: tuple[Version, ...] = ()
    shadow: Version | None = None  # a candidate that servers score too, and answer nothing with
    decisions: int = Field(default=0, ge=0, lt=10**9)  # the last number given to one
    withheld: bool = False  # no version has been fit to serve, and this one is only read offline
    retired: bool = False
    in_doubt: bool = False  # `version` is only what the decisions that are left suggest
    revision: int = 0  # 0 in a store that only release 0.1.0 has written to
    seals: dict[Version, Seal] = {}
    written_off: tuple[str, ...] = ()  # versions and fingerprints whose loss is on record

    @property
    def served(self) -> str | None:
        return None if self.withheld or self.retired or self.in_doubt else self.version

    def live_version(self, name: str) -> str:
        """That which offline commands read. `name` is the model's, for the error."""
        remedy = "run `prognograph models promote` with the version that should be live"
        if self.in_doubt:
            raise BundleError(f"the record of which version of {quoted(name)} is live is damaged: {remedy}")
        if self.retired or not self.version:
            state = "is retired" if self.retired else "has no live version"
            raise NotFoundError(f"model {quoted(name)} {state}: {remedy}")
        return self.version

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def after(self, decision: Decision) -> Self:
        action, earlier = decision.action, self.earlier
        if action == "rolled_back" and decision.live in earlier:
            earlier = earlier[: -1 - earlier[::-1].index(decision.live)]
        elif self.version not in (None, decision.live) and not (self.withheld or self.retired):
            earlier = (*earlier, str(self.version))
        return self.changed(
            version=decision.live,
            earlier=earlier,
            shadow=None if self.shadow == decision.live else self.shadow,
            withheld=action == "withheld" or (self.withheld and action != "promoted"),
            retired=action == "retired" or (self.retired and action != "promoted"),
            in_doubt=self.in_doubt and action not in ("promoted", "retired"),
        )


class Ledger(_Checked, frozen=True):
    """A change takes effect when this is renamed into place. `writing` are the files that then follow."""

    name: str
    pointer: Pointer
    records: dict[RecordFile, str | None]  # each one's text, or None if only its number is left
    writing: tuple[str, ...] = ()
