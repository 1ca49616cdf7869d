"""From a design to the columns that an estimate must use."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from prognograph_core.errors import InputError, listed, quoted, unknown_name
from prognograph_core.graphs.edges import Arrow
from prognograph_core.identification import EffectQuestion, merged, questions
from prognograph_trainer.effects.design import Design
from prognograph_trainer.effects.results import EstimationMethod


class Strategy(NamedTuple):
    method: EstimationMethod
    columns: tuple[str, ...] = ()  # to adjust for, or the mediators


def strategies(design: Design, names: Collection[str], notes: list[str]) -> dict[Strategy, tuple[Arrow, ...]]:
    """Each with the directions that it assumes."""
    design.knowledge.check_names(names, design.graph.nodes if design.graph else ())
    if design.graph is None:
        found = {_adjusting(design, design.adjust or ()): tuple[Arrow, ...]()}
        if not design.randomised:
            notes.append(
                "This assumes that the columns adjusted for hold every common cause of treatment and "
                "outcome, and that none is a mediator or follows the treatment. A graph or time tiers "
                "can check that."
            )
    else:
        absent = [node for node in design.graph.nodes if node not in names]
        notes += [
            f"The graph has an {unknown_name('column', node, names)}, which is taken as unobserved."
            for node in absent
            if node not in design.graph.unobserved + design.graph.selected
        ]
        asked = questions(design.graph, design.treatment, design.outcome, absent)
        found = merged((_from_graph(design, question, notes), assumes) for assumes, question in asked)
        if list(found) == [Strategy("no effect")]:
            raise InputError(f"in the graph, {quoted(design.outcome)} causes {quoted(design.treatment)}")
        notes.append(
            "This assumes that the graph is right, and lacks no common cause of treatment and outcome."
        )
    for strategy in found:
        later = design.knowledge.later_than(design.treatment).intersection(strategy.columns)
        if later and strategy.method != "front-door":
            raise InputError(
                f"{listed(sorted(later))} is in a later tier than the treatment, so it may be a mediator: "
                "do not adjust for it"
            )
    return found


def _adjusting(design: Design, columns: Sequence[str]) -> Strategy:
    if design.randomised and not columns and not design.per_patient:
        return Strategy("plain comparison")
    columns = tuple(dict.fromkeys([*columns, *design.by]))
    return Strategy("doubly robust" if columns else "plain comparison", columns)


def _from_graph(design: Design, question: EffectQuestion, notes: list[str]) -> Strategy:
    dag = question.dag
    if question.is_reversed:
        return Strategy("no effect")
    if design.outcome not in question.affected:
        notes.append("The graph has no path from the treatment to the outcome, so an edge was added.")
        question = question.with_direct_edge()
    if after := question.affected.intersection(design.by):
        raise InputError(f"{listed(sorted(after))} follows from the treatment, and cannot make subgroups")
    found = question.identification()
    columns = found.optimal if design.adjust is None else design.adjust
    if columns is None:
        if found.front_door is None:
            raise InputError(
                f"the effect is not identifiable: no observed set blocks the path {found.open_path}, "
                "and there is no front-door set"
            )
        if design.by or design.per_patient:
            raise InputError(
                "only the front door identifies this effect, and it gives none by subgroup or patient"
            )
        return Strategy("front-door", found.front_door)
    strategy = _adjusting(design, columns)
    if strangers := set(strategy.columns).difference(dag):
        notes.append(
            f"The graph lacks {listed(sorted(strangers))}, which must not follow from the treatment."
        )
    if fault := question.fault_of(set(strategy.columns) - strangers):
        raise InputError(
            f"by the graph, adjusting for {listed(strategy.columns) or 'nothing'} is wrong: {fault}"
        )
    return strategy
