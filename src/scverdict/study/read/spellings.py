"""Labels that differ only in letter case, outer spaces or a final full stop."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from scverdict.study.read.names import as_seen

#: Genotypes such as Aa, AaBb or A/a, where the case is the meaning.
_ALLELES = re.compile(r"(?:([a-z])/?\1[ ;]?)+", re.IGNORECASE)


def _bare(label: str) -> str:
    trimmed = as_seen(label).strip()
    return trimmed.removesuffix(".").rstrip() or trimmed


def spellings(sizes: Mapping[str, int], preferred: Collection[str] = ()) -> list[list[str]]:
    """Each set of several labels that are one. First comes a preferred one, or the commonest tidy one."""
    alike = defaultdict(list)
    for label in sizes:
        bare = _bare(label)
        alike[bare if _ALLELES.fullmatch(bare) else bare.casefold()].append(label)
    return [
        sorted(
            labels, key=lambda label: (label not in preferred, label != _bare(label), -sizes[label], label)
        )
        for labels in alike.values()
        if len(labels) > 1
    ]
