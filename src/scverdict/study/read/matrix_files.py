"""Which files belong to a Matrix Market matrix, under the names that quantifiers and GEO give them."""

import re
from dataclasses import dataclass
from pathlib import Path

from scverdict.errors import InputError, listing
from scverdict.study.read.files import extension

#: The last word of a list's name, the most telling first.
_GENES = ("features", "genes", "all_genes", "cols")
_CELLS = ("cells", "barcodes", "cell_metadata", "rows")
_SYMBOLS = ("genes.names",)
_TEXT = r"\.(tsv|csv|txt)(\.gz|\.bz2|\.xz)?"
#: For the pipeline, which must send a task every file that may belong to a matrix.
MATRIX_NAME = r"(?i).*\.mtx(\.\w+)?"
LIST_NAME = f"(?i).*({'|'.join((*_GENES, *_CELLS, *_SYMBOLS))}){_TEXT}"
#: The parts of a gene's count: STARsolo's and older kb's, and kb's.
_PARTS = ({"spliced", "unspliced"}, {"mature", "nascent"})
#: The last word of a matrix's name, where several matrices may share their lists.
_KIND = re.compile(
    r"(.*?)[._-]?(count_matrix|matrix|counts?|dge|total|uniqueandmult-\w+|umidedup-\w+|(?:un)?spliced|ambiguous"
    r"|mature|nascent|cell|nucleus)?$",
    re.IGNORECASE,
)
_WHOLE = ("", "count_matrix", "matrix", "counts", "count", "dge", "total")


@dataclass(frozen=True)
class MatrixFiles:
    #: Several, where their sum is meant.
    matrices: tuple[Path, ...]
    genes: Path
    cells: Path
    symbols: Path | None

    def all(self) -> list[Path]:
        return [*self.matrices, self.genes, self.cells, *filter(None, [self.symbols])]


def matrices_in(folder: Path) -> list[Path]:
    """Without the hidden copies that macOS leaves in archives."""
    return sorted(path for path in folder.iterdir() if extension(path) == ".mtx" and path.name[0] != ".")


def _stem(matrix: Path) -> str:
    return matrix.name[: matrix.name.lower().rindex(".mtx")]


def _prefix_and_kind(matrix: Path) -> tuple[str, str]:
    prefix, kind = _KIND.findall(_stem(matrix))[0]
    return prefix, kind.lower()


def matrix_files(path: Path) -> MatrixFiles:
    """From their folder, or from the matrix."""
    matrices = _matrices_meant(path) if path.is_dir() else [path]
    first = matrices[0]
    genes, cells = _companion(first, _GENES), _companion(first, _CELLS)
    if genes is None or cells is None:
        prefix, words = _prefix_and_kind(first)[0], (_GENES if genes is None else _CELLS)[:2]
        names = (f"{prefix}{prefix and '_'}{word}.tsv" for word in words)
        raise InputError(f"{first.name} needs {' or '.join(names)} beside it.")
    if any(_companion(other, _CELLS) != cells for other in matrices):
        raise _several(matrices)
    return MatrixFiles(tuple(matrices), genes, cells, _companion(first, _SYMBOLS))


def _matrices_meant(folder: Path) -> list[Path]:
    """Of one sample's matrices, that of the whole counts, or else those that add up to it."""
    # A file beside its own compressed copy is one matrix.
    matrices = list({_stem(matrix).lower(): matrix for matrix in reversed(matrices_in(folder))}.values())[
        ::-1
    ]
    if len(matrices) == 1:
        return matrices
    prefixes, kinds = zip(*map(_prefix_and_kind, matrices), strict=True)
    if len(set(prefixes)) == 1:
        if (
            len(whole := [matrix for matrix, kind in zip(matrices, kinds, strict=True) if kind in _WHOLE])
            == 1
        ):
            return whole
        for parts in _PARTS:
            if not whole and parts <= set(kinds):
                return [
                    matrix
                    for matrix, kind in zip(matrices, kinds, strict=True)
                    if kind in {*parts, "ambiguous"}
                ]
    raise _several(matrices)


def _several(matrices: list[Path]) -> InputError:
    return InputError(
        f"It holds several matrices: {listing(matrix.name for matrix in matrices)}. "
        "Give one of them, or list them in the 'path' column of a sample sheet."
    )


def _companion(matrix: Path, words: tuple[str, ...]) -> Path | None:
    siblings = sorted(matrix.parent.iterdir())
    # The lists of one sample must never serve another, so a prefix is not dropped.
    for prefix in (_stem(matrix), _prefix_and_kind(matrix)[0], _stem(matrix).removesuffix("matrix")):
        for word in words:
            name = rf"{re.escape(prefix)}[._-]?{re.escape(word)}{_TEXT}"
            for sibling in siblings:
                if re.fullmatch(name, sibling.name, re.IGNORECASE):
                    return sibling
    return None
