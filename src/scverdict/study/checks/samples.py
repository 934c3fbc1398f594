"""Checking, from the summed counts, that cells are cells and that replicates are replicates."""

import shlex
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from scverdict.arrays import Floats, Ints
from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.study.checks import pairing
from scverdict.study.checks.copies import shared_cells, shared_reads
from scverdict.study.checks.droplets import droplet_limits
from scverdict.study.checks.leftovers import is_vague, mixed_donors
from scverdict.study.checks.libraries import are_libraries
from scverdict.study.checks.profiles import group_sums, overdispersion, telling_genes
from scverdict.study.design.labels import alike, firsts, is_within
from scverdict.study.passes import Tally
from scverdict.study.read.spool import CellCounts
from scverdict.study.study import Study, dense_rows

_MOST_NAMED = 6


class _Replicates:
    """Each donor in each condition, where the donor is the batch if none was given."""

    def __init__(self, study: Study) -> None:
        self.study, table = study, study.labels.table
        #: The columns that a question is about, unless they describe single cells.
        self.tested = [name for name in study.plan.columns if name not in study.origin["averaged"]]
        conditions = alike(
            np.zeros(len(table)), *(study.labels.variables[name].array for name in self.tested)
        )
        donors, self.donor_names = pd.factorize(table["donor"].to_numpy())
        #: Per row of the study.
        self.of_row = alike(donors, conditions)
        self.first = firsts(self.of_row)
        self.donor, self.condition = donors[self.first], conditions[self.first]
        kind, self._cells = pd.factorize(table["cell_type"].to_numpy())[0], table["cells"].to_numpy(float)
        self._commonest = np.flatnonzero(kind == np.bincount(kind, np.log1p(self._cells)).argmax())

    def name(self, replicate: int) -> str:
        donor, row = self.donor_names[self.donor[replicate]], self.first[replicate]
        if (self.donor == self.donor[replicate]).sum() == 1:
            return repr(donor)
        return f"{donor!r} in {listing(self.study.labels.variables[self.tested].iloc[row])}"

    def _profiles(self, rows: Ints) -> tuple[Floats, Floats]:
        study, present = self.study, np.unique(self.of_row[rows], return_inverse=True)
        genes = telling_genes(study.sums, rows, len(present[0]))
        own, counts = dense_rows(study.sums, rows, genes), np.zeros((len(self.first), len(genes)))
        counts[present[0]] = group_sums(own, present[1])
        if study.squares is None or not len(genes) or self._cells[rows].max() == 1:
            return counts, counts
        squares = dense_rows(study.squares, rows, genes)
        dispersion = overdispersion(own, squares, self._totals[rows], self._cells[rows])
        # Estimated counts can vary less than real ones.
        unit = min(float(np.median(dispersion)), 1)
        return counts / unit, counts / np.maximum(dispersion, unit)

    @cached_property
    def _totals(self) -> Floats:
        return np.asarray(self.study.sums @ np.ones(len(self.study.genes), self.study.sums.dtype), float)

    @cached_property
    def _of_one_type(self) -> tuple[Floats, Floats]:
        return self._profiles(self._commonest)

    @property
    def counts(self) -> Floats:
        """Replicates × telling genes, in the commonest cell type. They vary at least as counts do."""
        return self._of_one_type[0]

    @property
    def effective_counts(self) -> Floats:
        """The same, scaled to vary like Poisson counts between samples of the same cells."""
        return self._of_one_type[1]

    @cached_property
    def effective_counts_of_all_types(self) -> Floats:
        return self._profiles(np.arange(len(self.of_row)))[1]


def check_samples(
    study: Study,
    counts: CellCounts,
    cells: tuple[Ints, Ints],
    tally: Tally,
    names: Mapping[str, str],
    options: Options,
) -> None:
    """`cells` are the chosen rows of the counts, and each one's row of the study. `names` are by role."""
    rows, sample = cells
    if study.has_cells and options.min_counts is None:
        _check_droplets(study, tally.total[rows], sample)
    if (unit := names.get("donor", names.get("batch"))) is None:
        return
    replicates = _Replicates(study)
    if "copies" not in options.skip_check:
        pairs = shared_cells(counts, rows, replicates.of_row[sample], tally.fingerprint[rows])
        _check_copies(replicates, pairs, unit)
    if "leftovers" not in options.skip_check:
        _check_mixes(replicates, unit)
    if "donor" not in names:
        if not options.cells_are_replicates:
            _check_libraries(replicates, names)
    elif "pairing" not in options.skip_check and not options.one_vs_rest:
        for column in replicates.tested:
            _check_pairing(replicates, column, names)


def _check_droplets(study: Study, totals: Floats, sample: Ints) -> None:
    if limits := droplet_limits(totals, sample):
        least, names = int(np.median([*limits.values()])), study.samples["sample"].iloc[list(limits)].unique()
        empty = totals[totals < least]
        raise InputError(
            f"{len(empty):,} of {len(totals):,} barcodes look like the empty droplets of an unfiltered "
            f"matrix, with a median of {np.median(empty):,.0f} counts, as in {listing(names, 3)}. They hold "
            "ambient RNA, which would read as expression. Give the filtered matrices, or pass --min-counts "
            f"{least}. If they are cells, pass --min-counts 0."
        )


def _exclusions(column: str, labels: list[str]) -> str:
    rules = [f"--exclude {shlex.quote(f'{column}={label}')}" for label in dict.fromkeys(labels)]
    return " ".join(rules[:_MOST_NAMED]) + " …" * (len(rules) > _MOST_NAMED)


def _check_copies(replicates: _Replicates, identical: list[tuple[int, int]], unit: str) -> None:
    # Without cells, nothing tells how much estimated counts vary by chance.
    has_unit = replicates.study.squares is not None or not (replicates.counts % 1).any()
    if not (pairs := identical or (has_unit and shared_reads(replicates.counts))):
        return
    how = "hold identical cells" if identical else "are closer than two counts of different cells can be"
    found = "; ".join(" and ".join(map(replicates.name, pair)) for pair in pairs[:3])
    copies = [replicates.donor_names[replicates.donor[copy]] for _, copy in pairs]
    raise InputError(
        f"Some samples are copies of each other, and would count twice. {len(pairs):,} "
        f"{'pairs' if len(pairs) > 1 else 'pair of them'} {how}: {found}. Remove the copies, as with "
        f"{_exclusions(unit, copies)}. If they are independent all the same, pass --skip-check copies."
    )


def _check_mixes(replicates: _Replicates, unit: str) -> None:
    vague = np.array(list(map(is_vague, replicates.donor_names)))[replicates.donor]
    if np.bincount(replicates.condition).max() < 3:
        return
    if mixed := mixed_donors(replicates.effective_counts, replicates.donor, replicates.condition, vague):
        labels = replicates.donor_names[mixed].tolist()
        raise InputError(
            f"In column {unit!r}, the cells of {listing(labels)} are just a mix of the others, as are a "
            "demultiplexer's doublets and unassigned cells, and so are no replicate. Pass "
            f"{_exclusions(unit, labels)}. If that is a real donor, pass --skip-check leftovers."
        )


def _check_libraries(replicates: _Replicates, names: Mapping[str, str]) -> None:
    study, seen = replicates.study, set()
    taken = {*names.values(), *study.labels.variables}
    for name, column in study.annotations.items():
        if name in taken:
            continue
        codes = pd.factorize(column)[0]
        # Batches without a value share nothing.
        codes = pd.factorize(np.where(codes < 0, -1 - replicates.of_row, codes))[0]
        value = codes[replicates.first]
        groups = alike(value, replicates.condition)
        if not is_within(replicates.of_row, codes) or groups.tobytes() in seen:
            continue
        seen.add(groups.tobytes())
        if replicates.condition.max() < groups.max() < len(groups) - 1 and are_libraries(
            replicates.effective_counts_of_all_types, value, replicates.condition
        ):
            raise InputError(
                f"Batches that share a value in column {name!r} are as alike as one donor's libraries, and "
                f"without --donor each would be taken as a donor of its own. Add --donor "
                f"{shlex.quote(name)}; or, if batches are the replicates, "
                f"--donor {shlex.quote(names['batch'])}."
            )


def _check_pairing(replicates: _Replicates, column: str, names: Mapping[str, str]) -> None:
    """Of the donors that are in several levels of this column."""
    study, first = replicates.study, replicates.first
    level = pd.factorize(study.labels.variables[column])[0]
    unit = alike(replicates.donor, level[first])
    # One library in several levels, as where the levels are kinds of cell, is surely of one donor.
    if unit.max() == replicates.donor.max() or (
        "sample" in names and not is_within(alike(study.labels.library), level)
    ):
        return
    of_row = unit[replicates.of_row]
    rows = firsts(of_row)
    donor = study.samples["donor"].iloc[rows].reset_index(drop=True)
    condition = study.labels.variables[column].iloc[rows].reset_index(drop=True)
    constant = [
        name
        for name, values in study.annotations.items()
        if name != names["donor"] and is_within(of_row, pd.factorize(values)[0])
    ]
    annotations = study.annotations[constant].iloc[rows].reset_index(drop=True)
    signs = [
        *pairing.two_sexes_or_ages(annotations, donor, condition),
        (pairing.restarted_numbers(donor, condition), False),
        (pairing.expressed_sexes(study.sums, study.genes["symbol"], of_row, donor), False),
    ]
    if not (found := [sign for sign, _ in signs if sign]):
        return
    if not any(is_certain for _, is_certain in signs):
        profiles = group_sums(replicates.counts, unit)
        if pairing.are_clearly_paired(profiles, pd.factorize(donor)[0], level[rows]):
            return
    raise InputError(
        f"The labels in column {names['donor']!r} seem to start again in each level of {column!r}, so "
        f"different donors would be taken as paired: {', and '.join(found[:2])}. Pass --donors-within "
        f"{shlex.quote(column)}. If each label is one donor, pass --skip-check pairing."
    )
