"""From a file's features to one column per gene, without antibodies, guides, peaks and controls."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Flags
from scverdict.errors import InputError, listing
from scverdict.study.read.genes import plain_name
from scverdict.study.read.labels import as_text
from scverdict.study.read.raw import Stored
from scverdict.study.read.sparse import as_csr
from scverdict.study.read.spool import Spool
from scverdict.study.study import Note

GENE_TYPE = "Gene Expression"
#: What platforms call a type, an assay or a modality of features that are not genes.
OTHER_TYPE = re.compile(
    r"(antibody|crispr.guide|multiplexing|antigen).capture|protein.expression|(surface.)?prot(ein)?s?|ab(seq)?"
    r"|antibod(y|ies)|adts?|cite(.?seq)?|htos?|cmos?|hash(tag|ing)s?|sample.?tags?|crispr|gdo|(s?g|guide.?)rnas?"
    r"|guides?|peaks?|atac|chromatin.accessibility|chromvar|negative.control.*|genomic.control|\w+.codeword",
    re.IGNORECASE,
)
_TYPE_COLUMNS = ("featuretypes", "featuretype", "type")
_MOST_TYPES = 12
#: How platforms mark such features in their names. Each is searched for in the names in lower case.
_MARKS = {
    "antibodies": r"\|p(?:ab|db)o\b|total.?seq|^(?:adt|ab|abseq|cite|prot|anti)[_:-]"
    r"|[_.-](?:adt|prot|protein|abseq|cite|ab)$",
    "sample tags": r"\|stabo\b|^(?:hto|hashtag|sample.?tag|cmo(?=.?3\d\d))(?:[_-]|.?\d)",
    "guides": r"^(?:s?grna|guide)[_:-]|[_-]s?grna[_-]?\d*$|^non.?targeting",
    "peaks": r"^\w+(?:\.\d)?[:_-]\d{3,}[_-]\d{3,}$(?<=\d{4})",
    "controls": r"^(?:negcontrol|negprb|negprobe|systemcontrol|falsecode|blank[_-]\d|\w+codeword[_-])",
    "spike-ins": r"^ercc[_.-]\d{5}",
    "unassigned reads": r"^__(?:no_feature|ambiguous|too_low|not_aligned|alignment_not)",
}
#: A mark at the end of a name starts with one of these signs, which few genes have.
_MAY_BE_MARKED = re.compile(r"[-_.:| ]|^(?:hto|hash|sample|cmo|neg|system|false|non|total)")
_SPLICING = r"(?:un)?spliced|ambiguous|nascent|mature|(?:intr|ex)on(?:ic)?"
_SPLICING_MARK = re.compile(rf"[-_.:|](?:[USAI]|{_SPLICING})$|^(?:{_SPLICING})[-_.:|]", re.IGNORECASE)
#: Real pairs such as H2-K and H2-K-A are far fewer than this share of the genes.
_SPLIT_SHARE = 0.2


def only_genes(stored: Stored, genes: pd.DataFrame, *, keep_spike_ins: bool) -> Stored:
    kinds = _types(stored.features)
    kinds = np.where(kinds == "", _marks(genes), kinds)
    if (is_gene := (kinds == "") | (keep_spike_ins & (kinds == "spike-ins"))).all():
        return stored
    examples = genes["symbol"][~is_gene]
    message = left_out(kinds[~is_gene], len(kinds), examples)
    return keep_features(stored, is_gene, Note("dropped", message))


def left_out(kinds: Iterable[str], total: int, names: Iterable[str]) -> str:
    counts = pd.Series(list(kinds)).value_counts().sort_index()
    by_kind = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
    return f"{counts.sum():,} of {total:,} features are not genes ({by_kind}): {listing(names, 5)}."


def keep_features(stored: Stored, kept: Flags, note: Note) -> Stored:
    rows = np.flatnonzero(kept)
    notes = (*stored.notes, note)
    return replace(stored, values=stored.values[:, rows], features=stored.features.iloc[rows], notes=notes)


def _types(features: pd.DataFrame) -> np.ndarray:
    """Each feature's type where it is not a gene, from whichever column holds types."""
    kinds = np.full(len(features), "", object)
    for name, column in features.items():
        if column.dtype == bool and OTHER_TYPE.fullmatch(plain_name(name).removeprefix("is")):
            kinds[column.to_numpy() & (not column.all())] = name
        if pd.api.types.is_numeric_dtype(column) or len(set(map(str, column.iloc[:100]))) > _MOST_TYPES:
            continue
        codes, types = pd.factorize(as_text(column))
        is_other = np.array([bool(OTHER_TYPE.fullmatch(kind)) for kind in types])
        is_named = plain_name(name) in _TYPE_COLUMNS
        if GENE_TYPE in types:
            # Merging studies leaves the type of some genes empty.
            is_other = ~types.isin([GENE_TYPE, ""])
        elif is_other.all() and is_named:
            raise InputError(f"There are no genes, only features of type {listing(types)}.")
        elif is_other.all() or not (is_named or len(types) <= min(_MOST_TYPES, len(codes) / 2)):
            continue
        kinds = np.where(is_other[codes], types.to_numpy()[codes], kinds)
    return kinds


def _marks(genes: pd.DataFrame) -> np.ndarray:
    """What each feature's name marks it as. A matrix of nothing else was given on purpose."""
    marks = re.compile("|".join(f"({pattern})" for pattern in _MARKS.values()))
    kinds, labels = np.full(len(genes), "", object), list(_MARKS)
    names = list(map(str.lower, genes["symbol"].tolist()))
    for row in compress(range(len(names)), map(_MAY_BE_MARKED.search, names)):
        if found := marks.search(names[row]):
            kinds[row] = labels[(found.lastindex or 1) - 1]
    return kinds if (kinds == "").any() else np.full(len(genes), "", object)


def whole_genes(stored: Stored, genes: pd.DataFrame) -> Stored:
    """Sum the spliced, unspliced and ambiguous columns of each gene, as alevin-fry and kb write them."""
    features = stored.features
    ids = genes["gene"]
    some = ids.to_numpy()[:: 1 + len(ids) // 200]
    states = [
        name
        for name, column in features.items()
        if all(
            re.fullmatch(_SPLICING, str(value), re.IGNORECASE) for value in column.iloc[:: 1 + len(ids) // 20]
        )
    ]
    if not states and sum(bool(_SPLICING_MARK.search(name)) for name in some) < _SPLIT_SHARE * len(some):
        return stored
    gene, stems = pd.factorize(ids.str.replace(_SPLICING_MARK, "", regex=True))
    # HLA-A is a gene of its own, unless HLA-A-U stands beside it.
    marked = stems.get_indexer(ids)
    gene, stems = pd.factorize(
        np.where(marked >= 0, ids, np.where(np.bincount(gene)[gene] > 1, stems[gene], ids))
    )
    if (np.bincount(gene) > 1).mean() < _SPLIT_SHARE:
        return stored
    to_gene = csr_array((np.ones(len(ids)), (np.arange(len(ids)), gene)))
    values = stored.values
    if isinstance(values, Spool):
        summed = Spool(lambda cells: as_csr(values.fetch(cells) @ to_gene), values.lengths)
    else:
        summed = as_csr(values @ to_gene)
    first = np.unique(gene, return_index=True)[1]
    symbols = genes["symbol"].iloc[first]
    symbols = symbols.where(ids.iloc[first] == stems, symbols.str.replace(_SPLICING_MARK, "", regex=True))
    note = Note("info", f"The spliced, unspliced and ambiguous counts of {len(stems):,} genes are summed.")
    whole = pd.DataFrame({"gene_id": stems, "symbol": symbols.to_numpy()}, stems)
    return replace(stored, values=summed, features=whole, notes=(*stored.notes, note))
