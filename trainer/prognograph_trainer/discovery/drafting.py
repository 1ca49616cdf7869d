"""Draft a knowledge file from what is assumed, for the user to complete."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from prognograph_core.errors import OpenQuestion, printable
from prognograph_core.timing.assumptions import Assumption
from prognograph_trainer.discovery.constraints import constraints_of
from prognograph_trainer.discovery.knowledge import Knowledge

_HEAD = """\
# The order in which the columns took their values. Give this file as the knowledge.
# As it stands, it says only what is assumed anyway. Correct it, and move the columns at the foot into tiers.
# Nothing causes a column of an earlier tier, and within a tier the order is open.
"""
_FOOT = """
exogenous: []  # more columns that nothing causes, such as a randomised arm
required: []   # such as [smoker -> cough]
forbidden: []
"""


def draft_answers(options: Mapping[str, Any], questions: Sequence[OpenQuestion]) -> str:
    """The options in force. A question's likeliest answer is left as a comment, for the user to confirm."""
    lines = ["", "# How to read the table."]
    for name, value in options.items():
        guesses = [(q, q.guess[name]) for q in questions if name in q.guess]
        if isinstance(value, tuple) and (value or guesses):
            lines += [f"{name}:", *(f"  - {_plain(item)}" for item in value)]
            for question, guess in guesses:
                lines.append(f"  # {printable(question.text)}")
                # A cell stays out of the file.
                lines += (
                    [] if question.cell and name == "missing" else [f"#  - {_plain(item)}" for item in guess]
                )
        elif value:
            lines.append(f"{name}: {_plain(value)}")
        elif guesses:
            lines += [f"  # {printable(guesses[0][0].text)}", f"#{name}: {_plain(guesses[0][1])}"]
    if questions:
        lines.insert(2, "# Under each open question is its likeliest answer. If that is right, delete its #.")
    return "\n".join(lines) + "\n"


def _plain(value: object) -> str:
    """As JSON, any name is one plain YAML string."""
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def draft_knowledge(names: Sequence[str], assumed: Mapping[str, Assumption]) -> str:
    """Tiers take as many columns as they can hold without claiming an order that is not assumed."""
    before = constraints_of(names, Knowledge(), assumed).order.before
    stages = [assumed.get(name, Assumption()).stage for name in names]
    sizes = Counter(stages)
    placed: list[int] = []
    for column in sorted(range(len(names)), key=lambda c: (np.ptp(stages[c].span), -sizes[stages[c]])):
        among = before[np.ix_([*placed, column], [*placed, column])]
        ranks = among.sum(axis=0)
        if names[column] in assumed and np.array_equal(ranks[:, None] < ranks, among):
            placed.append(column)
    placed.sort()
    ranks = before[np.ix_(placed, placed)].sum(axis=0)

    def line(start: str, name: str) -> str:
        remark = json.dumps(str(assumed.get(name, "")), ensure_ascii=False)[1:-1]
        return f"{start}{_plain(name)}{remark and '  # ' + remark}"

    lines = ["tiers:"]
    for rank in np.unique(ranks):
        lines += ["  -", *(line("    - ", names[column]) for column in np.compress(ranks == rank, placed))]
    if left := [name for column, name in enumerate(names) if column not in placed]:
        lines += ["", "# Not placed. Move a line under a tier, or under a new one, and delete its first #."]
        lines += [line("#    - ", name) for name in left]
    return _HEAD + "\n".join(lines) + "\n" + _FOOT
