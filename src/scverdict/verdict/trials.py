"""Versions of the user's own samples in which the truth is known: a null, with changes planted in it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.inquiry import Inquiry
from scverdict.core.span import Span
from scverdict.errors import Skip
from scverdict.run.outcome import Settings
from scverdict.study.design.labels import Labels
from scverdict.study.design.questions import Question
from scverdict.study.study import Outline, Study
from scverdict.verdict.excerpts import Excerpt, Excerpts
from scverdict.verdict.plain_fit import PlainFit, pattern_of
from scverdict.verdict.planting import LN2, like_real, reach, thinned_sums, with_sums
from scverdict.verdict.relabelling import LEAST_RELABELLINGS, Relabeller
from scverdict.verdict.scorecard import NULLS, Null

#: A trial keeps every donor, and of the cell types and genes as many as make about so many sums.
_SUMS, _CELL_TYPES, _GENES = 150_000, (3, 6), (300, 2000)
#: Of "the rest" that a level is compared with.
_OTHER_LEVELS = 20
#: A gene with fewer counts in a cell type is one that no workflow could find there.
LEAST_COUNTS = 10
_ATTEMPTS = 20
NO_REPLICATES = "without replicates, the trials cannot show whether the genes would hold in another sample"


@dataclass(frozen=True)
class Cast:
    """What a trial is made of."""

    question: Question
    #: Outlines of that question, and rows of the study's samples and genes.
    outlines: list[int]
    kept: Flags
    genes: Ints


@dataclass(frozen=True)
class Trial:
    question: Question
    #: Of all the study's samples.
    labels: Labels
    genes: Ints
    #: One entry for each cell type in the trial.
    outlines: list[int]
    inquiries: list[Inquiry]
    #: Over `genes`: the planted effect (of a joint test, its size), or 0.
    truths: list[Floats]


def plan_trials(study: Study, settings: Settings) -> list["Trials"]:
    """One for each family of comparisons that are judged together: like contrasts, in all cell types."""
    excerpts = Excerpts(study)
    families: dict[tuple[object, ...], list[int]] = {}
    for index, outline in enumerate(study.outlines):
        question = excerpts.questions[outline.contrast]
        alike = question.tested, question.against_rest, len(question.groups), len(question.weights)
        kind = outline.design.cells_are_replicates, bool(obstacle_in(study, outline, question))
        families.setdefault((*alike, *kind), []).append(index)
    return [Trials(excerpts, excerpts.largest_first(indices), settings) for indices in families.values()]


def obstacle_in(study: Study, outline: Outline, question: Question) -> str:
    """Why no workflow can be judged here, if so."""
    if outline.design.cells_are_replicates:
        return NO_REPLICATES
    rows, donor = outline.rows[outline.compared], outline.design.donor
    if (ways := Relabeller(study.plan, study.labels.take(rows), question).ways) >= LEAST_RELABELLINGS:
        return ""
    donors = f"{len(np.unique(donor[outline.compared]))} {'paired ' * (outline.kind == 'paired')}donors"
    if outline.side is not None and outline.kind != "paired":
        donors = "{} donors against {}".format(*(len(np.unique(donor[outline.side == k])) for k in (1, 0)))
    return (
        f"{donors} are too few to judge, as their labels can be dealt in only {ways} other "
        f"way{'s' * (ways != 1)}: a verdict needs 3 unpaired donors a side, or 4 paired ones"
    )


@dataclass(frozen=True, eq=False)
class Trials:
    """Each trial follows from the study's seed, its null and its number alone."""

    excerpts: Excerpts
    #: The largest first.
    outlines: list[int]
    settings: Settings

    @property
    def study(self) -> Study:
        return self.excerpts.study

    @cached_property
    def obstacle(self) -> str:
        outline = self.study.outlines[self.outlines[0]]
        return obstacle_in(self.study, outline, self.excerpts.questions[outline.contrast])

    @cached_property
    def _by_contrast(self) -> list[list[int]]:
        found: dict[str, list[int]] = {}
        for index in self.outlines:
            found.setdefault(self.study.outlines[index].contrast, []).append(index)
        return list(found.values())

    def random(self, kind: Null | None, number: int) -> np.random.Generator:
        return np.random.default_rng([self.study.seed, NULLS.index(kind) if kind else len(NULLS), number])

    def cast(self, rng: np.random.Generator, most_types: int | None = None) -> Cast:
        """One contrast, some of its cell types, and some genes."""
        every = rng.permutation(self._by_contrast[rng.integers(len(self._by_contrast))]).tolist()
        outlines = [self.study.outlines[index] for index in every]
        question = self.excerpts.questions[outlines[0].contrast]
        kept = self._kept(question, rng)
        samples = np.mean([kept[outline.rows].sum() for outline in outlines])
        n_types = min(most_types or int(np.clip(_SUMS / _GENES[0] / samples, *_CELL_TYPES)), len(every))
        seen = np.max([self.excerpts.gene_totals(outline) for outline in outlines[:n_types]], axis=0)
        genes = rng.permutation(np.flatnonzero(seen >= min(LEAST_COUNTS, seen.max())))
        genes = genes[: int(np.clip(_SUMS / n_types / samples, *_GENES))]
        return Cast(question, every[:n_types], kept, self.with_reference(genes))

    def with_reference(self, genes: Ints) -> Ints:
        reference = self.settings.reference
        return np.union1d(genes, genes if reference is None else reference[: _GENES[1] // 4])

    def _kept(self, question: Question, rng: np.random.Generator) -> Flags:
        """Every sample, unless the question sets one level against very many."""
        coding, order = self.study.plan.coding, self.excerpts.order
        if not question.against_rest:
            return np.ones(len(order), bool)
        (factor,) = question.tested
        code, own = coding.codes(factor, self.study.labels.variables), question.groups[0].levels[factor]
        others = [one for one in dict.fromkeys(code[order]) if one not in own]
        return np.isin(code, [*own, *rng.permutation(others)[:_OTHER_LEVELS]])

    def relabeller(self, cast: Cast) -> Relabeller:
        order = self.excerpts.order
        return Relabeller(self.study.plan, self.study.labels, cast.question, order[cast.kept[order]])

    def relabelled(self, number: int) -> tuple[Question, Labels]:
        cast = self.cast(rng := self.random("relabelled", number))
        return cast.question, self.relabeller(cast).draw(rng)

    def make(self, null: Null, number: int) -> Trial:
        """Or `Skip`."""
        rng = self.random(null, number)
        return self._trial(self.cast(rng), null, rng, planted=True)

    def unchanged(self, number: int, genes: Ints | None = None, most_types: int | None = None) -> Trial:
        """A relabelled trial in which nothing is planted. `genes` must rise."""
        cast = self.cast(rng := self.random("relabelled", number), most_types)
        return self._trial(cast if genes is None else replace(cast, genes=genes), "relabelled", rng, False)

    def _trial(self, cast: Cast, null: Null, rng: np.random.Generator, planted: bool) -> Trial:
        labels, scenes = self.scenes(cast, null, rng)
        truths = self.truths(scenes, cast.genes, rng) * planted
        if null == "redrawn":
            unit = self.relabeller(cast).unit
            signs = rng.choice([-1.0, 1.0], unit.max() + 1)[unit]
        inquiries = []
        for scene, truth in zip(scenes, truths, strict=True):
            inquiry, change = scene.new.inquiry, scene.pattern @ truth
            if null == "redrawn":
                sums = scene.fit.redrawn(scene.weights, signs[scene.new.rows], change, rng)
            else:
                sums = thinned_sums(inquiry.summary.sums, change - scene.real_effects(rng), rng)
            if not sums.any(axis=1).all():
                raise Skip("a sample has no counts left")
            inquiries.append(replace(inquiry, summary=with_sums(inquiry.summary, sums)))
        outlines = [scene.new.index for scene in scenes]
        return Trial(cast.question, labels, cast.genes, outlines, inquiries, list(map(signed_size, truths)))

    def scenes(self, cast: Cast, null: Null, rng: np.random.Generator) -> tuple[Labels, list["Scene"]]:
        """The trial's labels, and those of its cell types that can be tested under them."""
        real = list(self._real(cast))
        if real and null != "relabelled":
            return self.study.labels, [Scene(one, one) for one in real]
        relabeller = self.relabeller(cast)
        for _ in range(_ATTEMPTS):
            labels, scenes = relabeller.draw(rng), []
            for one in real:
                with suppress(Skip):
                    scenes.append(Scene(one, self.excerpts.relabelled(one, labels)))
            if scenes:
                return labels, scenes
        raise Skip("the samples cannot be tested under other labels")

    def _real(self, cast: Cast) -> Iterator[Excerpt]:
        for index in cast.outlines:
            with suppress(Skip):
                yield self.excerpts.of(index, cast.kept, cast.genes)

    def truths(self, scenes: Sequence["Scene"], genes: Ints, rng: np.random.Generator) -> Floats:
        """Cell types × the hypothesis's rows × genes. Among three types or more, the first has none."""
        pattern, totals = (
            scenes[0].pattern,
            sum(scene.new.inquiry.summary.sums.sum(axis=0) for scene in scenes),
        )
        posteriors = [scene.fit.posteriors(scene.weights) for scene in scenes]
        effects = like_real(posteriors, pattern, np.asarray(totals >= np.median(totals)), rng)
        effects += np.sign(effects) * self.settings.min_log2fc * LN2
        if self.settings.reference is not None:
            effects[:, np.isin(genes, self.settings.reference)] = 0
        quiet = int(len(scenes) > 2)
        reached = np.pad(reach(len(scenes) - quiet, len(genes), rng), ((quiet, 0), (0, 0)))
        return np.asarray(reached[:, None] * effects)


def signed_size(effects: Floats) -> Floats:
    return effects[0] if len(effects) == 1 else np.abs(effects).max(axis=0)


@dataclass(frozen=True)
class Scene:
    """One cell type of a trial, under the real labels and under the trial's."""

    real: Excerpt
    new: Excerpt

    @cached_property
    def fit(self) -> PlainFit:
        return PlainFit(self.real.inquiry.summary.sums, self.real.inquiry.design)

    @property
    def weights(self) -> Floats:
        return self.real.inquiry.hypotheses[0].weights

    @property
    def pattern(self) -> Floats:
        return pattern_of(self.new.inquiry.design.matrix, self.new.inquiry.hypotheses[0].weights)

    def real_effects(self, rng: np.random.Generator) -> Floats:
        """Samples × genes: all that the moved labels do, which would pass for noise if it stayed."""
        real, new, rows = self.real.inquiry.design, self.new.inquiry.design, self.weights
        if real.coefficients == new.coefficients:
            moved = new.matrix - real.matrix
            rows = np.vstack([rows, moved[np.sort(np.unique(moved, axis=0, return_index=True)[1])]])
        return self.fit.drawn_effects(rows[Span(rows.T).adds], rng)
