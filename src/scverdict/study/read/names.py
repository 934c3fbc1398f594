"""What headers and names say about whether they belong to cells or to genes."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from scverdict.options import Options

_OF = r"s?([ _.-]?(id|name|short_name|barcode|symbol)s?)?"
CELL_HEADER = re.compile(rf"(cell|barcode|obs){_OF}|cb|bc_wells|cell_index", re.IGNORECASE)
GENE_HEADER = re.compile(rf"(gene|feature|symbol|ensembl([ _.]gene)?|var){_OF}", re.IGNORECASE)
#: Also what R and pandas call a column of names when they are not told.
NAME_HEADER = re.compile(
    rf"{CELL_HEADER.pattern}|{GENE_HEADER.pattern}|(sample|donor|index){_OF}|id|name|path|x|v1|",
    re.IGNORECASE,
)
#: How a spreadsheet heads its sums.
TOTAL = re.compile(
    r"(?i:(grand )?totals?:?|total general|totale|totaal|gesamt(ergebnis)?|summe|合计|总计|合計)|Sum|SUM"
)
BARCODE = re.compile(r"[ACGT]{6,}")

_CELL_NAME = re.compile(rf"{BARCODE.pattern}|(?i:(?<![a-z])(cell|barcode)[ _.-]?\d)|^(SRR|ERR|GSM)\d{{5}}")
_GENE_NAME = re.compile(
    r"ENS[A-Z]*G\d{6}|FBgn\d{7}|WBGene\d{8}|^AT\dG\d{5}|^gene[ _.-]?\d"
    r"|(^|[_|-])(ACTB|GAPDH|B2M|MALAT1|EEF1A1|MT[-.](CO|ND)\d|(RP[LS]|S100A|SLC|TMEM|ZNF|ZFP|IFIT?|ISG)\d+"
    r"([A-Z]\d*)?)$",
    re.IGNORECASE,
)
#: A name in backticks, or a word that is neither a function nor its keyword.
_FORMULA_COLUMN = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*[(=])")
_NAMES_EXAMINED = 20_000
_NUMBER = re.compile(r"[-+]?(\d[\d.,' \xa0\u202f]*|\.\d+)(e[-+]?\d+)?|nan|-?inf", re.IGNORECASE)


def is_number(text: str) -> bool:
    """Whether a field was meant as a number, in any spelling."""
    return bool(_NUMBER.fullmatch(text))


#: No-break spaces, and the full-width letters and digits of East Asian keyboards.
_NARROWED = {0xA0: 0x20, 0x3000: 0x20, **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}}


def fold(name: object) -> str:
    """A header without regard to case and stray spaces."""
    return " ".join(as_seen(str(name)).split()).casefold()


def spaced(name: object) -> str:
    """In lower case, with donorID as donor_id."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).casefold()


def as_seen(label: str) -> str:
    """The same for labels that look the same: pasted text has no-break spaces, and macOS splits accents."""
    return label if label.isascii() else unicodedata.normalize("NFC", label).translate(_NARROWED)


def named_columns(options: Options) -> set[str]:
    """The folded names of all the cell annotations that the options use."""
    single = (
        options.condition,
        options.donors_within,
        options.interaction,
        options.cell_type,
        *replicate_columns(options),
    )
    filtered = (term.partition("=")[0] for term in (*options.subset, *options.exclude))
    in_formula = map("".join, _FORMULA_COLUMN.findall(options.formula or ""))
    names = (*single, options.cell_counts, *options.covariate, *filtered, *in_formula)
    return {fold(name) for name in names if name}


def replicate_columns(options: Options) -> list[str]:
    """The folded names of the columns that tell samples apart, the finest first."""
    return [fold(name) for name in (options.sample, options.donor, options.batch) if name]


def cells_are_rows(rows: Sequence[str], columns: Sequence[str], known_cells: Collection[str]) -> bool | None:
    """Which way round a table is, by the cells that the metadata lists or else by the look of the names."""

    def listed(names: Sequence[str]) -> bool:
        # Row numbers would match any column of numbers.
        return sum(name in known_cells and not name.isdigit() for name in names) > len(names) / 2

    def look(names: Sequence[str]) -> int:
        some = names[:: 1 + len(names) // _NAMES_EXAMINED]
        if sum(bool(_CELL_NAME.search(name)) for name in some) > len(some) / 2:
            return 1
        return -any(map(_GENE_NAME.search, some))

    evidence = listed(rows) - listed(columns) or look(rows) - look(columns)
    return evidence > 0 if evidence else None
