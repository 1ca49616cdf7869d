"""Seeded damage to a file. Set FUZZ_SCALE for a longer run."""

import os
import random

_PIECES = [
    *(bytes([byte]) for byte in b"{}[]\"'\\,;:.=-<>\t\r\n\0 \xff0e"),
    b"->",
    b"\xef\xbb\xbf",
    b"1,234",
    b"9" * 400,
]


def mutations(content, count):
    generator = random.Random(0)
    for _ in range(count * int(os.environ.get("FUZZ_SCALE", "1"))):
        mangled = bytearray(content)
        for _ in range(generator.randint(1, 4)):
            start, other = generator.randrange(len(mangled) + 1), generator.randrange(len(content))
            piece = generator.choice(
                [b"", generator.choice(_PIECES), content[other : other + generator.randrange(20)]]
            )
            mangled[start : start + generator.choice([0, 1, 1, 5, 40])] = piece
        yield bytes(mangled)
