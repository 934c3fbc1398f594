"""Public collections of gene sets, which are downloaded from MSigDB once and then kept."""

import os
from pathlib import Path

from scverdict.errors import InputError

_RELEASES = "https://data.broadinstitute.org/gsea-msigdb/msigdb/release"
#: MSigDB's names for each collection, in humans and in mice.
_CATEGORIES = {
    "hallmark": ("h.all", "mh.all"),
    "reactome": ("c2.cp.reactome", "m2.cp.reactome"),
    "wikipathways": ("c2.cp.wikipathways", "m2.cp.wikipathways"),
    "go": ("c5.go.bp", "m5.go.bp"),
}
COLLECTIONS = {
    name + suffix: f"{release}/{category}.v{release}.symbols.gmt"
    for name, categories in _CATEGORIES.items()
    for suffix, release, category in zip(("", "-mouse"), ("2024.1.Hs", "2024.1.Mm"), categories, strict=True)
}


def gene_sets_file(given: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """The file of the collection with this name. Any other name, and a file that exists, is left as it is."""
    collection = COLLECTIONS.get(os.fspath(given).casefold())
    if collection is None or Path(given).is_file():
        return given
    import pooch

    url, name = f"{_RELEASES}/{collection}", Path(collection).name
    pooch.get_logger().setLevel("WARNING")
    try:
        path = Path(pooch.retrieve(url, known_hash=None, fname=name, path=pooch.os_cache("scverdict")))
        if b"\t" not in path.read_bytes().partition(b"\n")[0]:
            path.unlink()  # such as a proxy's page, which must not stay in the cache
            raise OSError("the answer is no GMT file")
    except OSError as error:
        raise InputError(
            f"The gene sets {os.fspath(given)!r} could not be fetched ({type(error).__name__}). Download "
            f"{url} where there is a network, and pass --gene-sets {name}."
        ) from error
    return path
