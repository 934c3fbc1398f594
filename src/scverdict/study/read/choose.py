"""Finding the counts among the matrices of a file."""

from dataclasses import replace

import numpy as np

from scverdict.errors import InputError, listing, unknown
from scverdict.options import Options
from scverdict.study.read.genes import gene_expression, gene_table
from scverdict.study.read.labels import tidy_labels
from scverdict.study.read.limits import check_size
from scverdict.study.read.raw import RawStudy, Slot, Stored
from scverdict.study.read.sparse import as_csr
from scverdict.study.read.values import Fault, find_fault
from scverdict.study.study import Note


def choose_counts(slots: list[Slot], options: Options) -> RawStudy:
    """The slot that `--layer` names, or else the only counts there are. Equal copies count as one."""
    if not slots:
        raise InputError("There are no raw counts: it holds no matrix at all.")
    faults: dict[str, Fault] = {}
    chosen: tuple[str, Stored, Fault | None] | None = None
    differing = []
    for slot in slots if options.layer is None else _named(slots, options.layer):
        if slot.peek and _refused(fault := find_fault(as_csr(slot.peek())), options):
            assert fault
            faults[slot.name] = fault
            continue
        stored = _load(slot)
        if _refused(fault := find_fault(stored.values), options):
            assert fault
            faults[slot.name] = fault
        elif not stored.values.data[:1].any() and not stored.values.data.any():
            faults[slot.name] = Fault("every value is zero")
        elif chosen is None:
            chosen = slot.name, stored, fault
        elif not _same(chosen[1], stored):
            differing.append(_summary(slot.name, stored))
    if chosen is None:
        raise _no_counts(faults, [slot.name for slot in slots if slot.name not in faults])
    name, stored, fault = chosen
    if differing:
        found = "; ".join([_summary(name, stored), *differing])
        raise InputError(f"Several matrices hold counts, and they differ: {found}. Choose one with --layer.")
    notes = [Note("info", f"The counts are those in {name!r}.")] if len(slots) > 1 else []
    if fault:
        notes.append(Note("info", f"The counts are taken as estimates: {fault.reason}."))
    return RawStudy(
        stored.values, tidy_labels(stored.cells), gene_table(stored.features), (*notes, *stored.notes)
    )


def _refused(fault: Fault | None, options: Options) -> bool:
    return fault is not None and not (fault.could_be_estimates and options.estimated_counts)


def _named(slots: list[Slot], layer: str) -> list[Slot]:
    """A name such as RNA/counts also answers to either of its parts."""
    if exact := [slot for slot in slots if slot.name == layer]:
        return exact
    if partial := [slot for slot in slots if layer in slot.name.split("/")]:
        return partial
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
    return gene_expression(replace(stored, values=as_csr(stored.values)))


def _same(first: Stored, second: Stored) -> bool:
    one, other = first.values, second.values
    if one.shape != other.shape or not first.features.index.equals(second.features.index):
        return False
    if np.array_equal(one.indptr, other.indptr) and np.array_equal(one.indices, other.indices):
        return np.array_equal(one.data, other.data)
    return (one != other).nnz == 0


def _summary(name: str, stored: Stored) -> str:
    total = stored.values.data.sum(dtype=np.float64)
    return f"{name!r} ({len(stored.features):,} genes, {total:,.0f} counts)"


def _no_counts(faults: dict[str, Fault], untried: list[str]) -> InputError:
    found = " ".join(f"In {name!r}, {fault.reason}." for name, fault in faults.items())
    advice = "Raw counts are needed, as they were before any normalisation."
    if any(fault.could_be_estimates for fault in faults.values()):
        advice += (
            " If the fractions are estimated counts (from ambient RNA correction, or a quantifier such as"
            " salmon) and not normalised values, pass --estimated-counts."
        )
    if untried:
        return InputError(f"{found} {advice} --layer also takes {listing(untried)}.")
    return InputError(f"There are no raw counts. {found} {advice}")
