"""Finding the counts among the matrices of a file."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from scverdict.errors import InputError, listing, unknown
from scverdict.options import Options
from scverdict.study.read.assays import is_sctransformed
from scverdict.study.read.features import only_genes, whole_genes
from scverdict.study.read.genes import gene_table
from scverdict.study.read.genomes import one_genome
from scverdict.study.read.labels import tidy_labels
from scverdict.study.read.limits import check_size
from scverdict.study.read.raw import RawStudy, Slot, Stored
from scverdict.study.read.sparse import as_csr
from scverdict.study.read.spool import Spool, pieces, weighted_totals
from scverdict.study.read.values import LARGEST_LOG, Fault, find_fault, telling_values
from scverdict.study.study import Note


@dataclass(frozen=True)
class _Counts:
    slot: str
    stored: Stored
    genes: pd.DataFrame
    #: Set where the values pass only as estimates.
    fault: Fault | None

    def __str__(self) -> str:
        total = weighted_totals(self.stored.values, np.ones(len(self.stored.features))).sum()
        return f"{self.slot!r} ({len(self.stored.features):,} genes, {total:,.0f} counts)"


def choose_counts(slots: list[Slot], options: Options) -> RawStudy:
    """The slot that `--layer` names, or else the only counts there are. Equal copies count as one."""
    if not slots:
        raise InputError("There are no raw counts: it holds no matrix at all.")
    tried = (
        [slot for slot in slots if slot.by_default] if options.layer is None else _named(slots, options.layer)
    )
    faults: dict[str, Fault] = {}
    chosen: _Counts | None = None
    differing = []
    for slot in tried:
        found = _examine(slot, options)
        if isinstance(found, Fault):
            faults[slot.name] = found
        elif chosen is None:
            chosen = found
        elif not _same(chosen.stored, found.stored):
            differing.append(str(found))
    if chosen is None:
        raise _no_counts(faults, [slot.name for slot in slots if slot.name not in faults])
    if differing:
        all_found = "; ".join([str(chosen), *differing])
        raise InputError(
            f"Several matrices hold counts, and they differ: {all_found}. Choose one with --layer."
        )
    stored = chosen.stored
    notes = [Note("info", f"The counts are those in {chosen.slot!r}.")] if len(slots) > 1 else []
    if chosen.fault:
        notes.append(_estimates_note(stored))
    cells, genes = tidy_labels(stored.cells), chosen.genes
    return RawStudy(stored.values, cells, genes, (*notes, *stored.notes), stored.lists_every_gene)


def _examine(slot: Slot, options: Options) -> _Counts | Fault:
    def refused(fault: Fault) -> bool:
        return not (fault.could_be_estimates and options.estimated_counts)

    if slot.peek and (fault := find_fault(as_csr(slot.peek()))) and refused(fault):
        return fault
    stored = _load(slot)
    if options.layer is None and is_sctransformed(stored):
        return Fault(
            f"the counts are SCTransform's corrected ones (--layer {slot.name} takes them all the same)"
        )
    genes = gene_table(stored.features)
    for step in (
        partial(only_genes, keep_spike_ins=options.reference_genes is not None),
        whole_genes,
        partial(one_genome, wanted=options.genome),
    ):
        if (changed := step(stored, genes)) is not stored:
            stored, genes = changed, gene_table(changed.features)
    if (fault := find_fault(stored.values)) and refused(fault):
        return fault
    values = telling_values(stored.values)
    if not (values[:100].any() or values.any()):
        return Fault("every value is zero")
    return _Counts(slot.name, stored, genes, fault)


def _estimates_note(stored: Stored) -> Note:
    message = "Fractional values are taken as estimated counts."
    if (largest := telling_values(stored.values).max()) < LARGEST_LOG:
        return Note(
            "warning", f"{message} None is above {largest:.3g}: make sure that they are not logarithms."
        )
    return Note("info", message)


def _named(slots: list[Slot], layer: str) -> list[Slot]:
    """A name such as RNA/counts also answers to either of its parts."""
    if exact := [slot for slot in slots if slot.name == layer]:
        return exact
    if partial := [slot for slot in slots if f"/{layer}/" in f"/{slot.name}/"]:
        return [slot for slot in partial if slot.by_default] or partial
    raise unknown("layer", layer, [slot.name for slot in slots])


def _load(slot: Slot) -> Stored:
    stored = slot.load()
    cells, genes = stored.values.shape
    check_size(cells, genes)
    if (cells, genes) != (len(stored.cells), len(stored.features)):
        raise InputError(
            f"The matrix has {cells:,} cells and {genes:,} genes, "
            f"but there are names for {len(stored.cells):,} cells and {len(stored.features):,} genes."
        )
    if not isinstance(stored.values, Spool):
        stored = replace(stored, values=as_csr(stored.values))
    return stored


def _same(first: Stored, second: Stored) -> bool:
    one, other = first.values, second.values
    if one.shape != other.shape or not first.features.index.equals(second.features.index):
        return False
    if spools := [matrix for matrix in (one, other) if isinstance(matrix, Spool)]:
        return not any((one[cells] != other[cells]).nnz for cells in pieces(spools[0].lengths))
    if np.array_equal(one.indptr, other.indptr) and np.array_equal(one.indices, other.indices):
        return np.array_equal(one.data, other.data)
    return (one != other).nnz == 0


def _no_counts(faults: dict[str, Fault], untried: list[str]) -> InputError:
    found = " ".join(f"In {name!r}, {fault.reason}." for name, fault in faults.items())
    found = found or "No matrix is known to hold counts of genes."
    advice = "Raw counts are needed, as they were before any normalisation."
    if any(fault.could_be_estimates for fault in faults.values()):
        advice += (
            " If the fractions are estimated counts (from ambient RNA correction, or a quantifier such as"
            " salmon) and not normalised values, pass --estimated-counts."
        )
    if untried:
        return InputError(f"{found} {advice} --layer also takes {listing(untried)}.")
    return InputError(f"There are no raw counts. {found} {advice}")
