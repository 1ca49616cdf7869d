"""Checksums tell damage from what was written. They are no signature: anyone can compute one."""

import hashlib
import json


def checksum(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def fields_checksum(fields: object) -> str:
    """For a JSON file that holds its own checksum: of its other fields, however they are spaced."""
    return checksum(json.dumps(fields).encode())
