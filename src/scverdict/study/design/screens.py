"""Dividing a screen's questions among small models, since a model's cost is cubic in its conditions."""

from collections.abc import Iterator, Sequence

import numpy as np

from scverdict.arrays import Flags
from scverdict.study.design.labels import Labels
from scverdict.study.design.plan import Plan
from scverdict.study.design.questions import Question

#: Up to so many levels are always one model. Further ones add little to the estimate of the noise.
MOST_LEVELS = 12
_LEVELS_TOGETHER = 8


def in_models(
    plan: Plan, labels: Labels, questions: Sequence[Question]
) -> Iterator[tuple[Flags, list[Question]]]:
    """Each model's samples and questions. Levels of like size go together, whatever their names."""
    everyone = np.ones(len(labels.table), bool)
    factors = [factor for factor in plan.factors if factor in plan.coding.levels]
    factor = max(factors, key=lambda one: len(plan.coding.levels[one]), default=None)
    if factor is None or len(np.unique(codes := plan.coding.codes(factor, labels.variables))) <= MOST_LEVELS:
        yield everyone, list(questions)
        return
    needs = {
        question.name: {code for group in question.groups for code in group.levels.get(factor, ())}
        for question in questions
    }
    few = [question for question in questions if 0 < len(needs[question.name]) <= _LEVELS_TOGETHER]
    if len(few) < len(questions):  # the whole model is needed anyway
        yield everyone, list(questions)
        return
    rank = np.full(len(plan.coding.levels[factor]), len(codes))
    np.minimum.at(rank, codes, np.arange(len(codes)))
    levels: set[int] = set()
    together: list[Question] = []
    for question in sorted(questions, key=lambda one: sorted(rank[list(needs[one.name])])):
        if len(levels | needs[question.name]) > _LEVELS_TOGETHER:
            yield np.isin(codes, list(levels)), together
            levels, together = set(), []
        levels, together = levels | needs[question.name], [*together, question]
    yield np.isin(codes, list(levels)), together
