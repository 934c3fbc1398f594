"""Is a response shared between cell types, and how large is it in each?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scverdict.arrays import Flags, Floats, Ints
from scverdict.de.estimates import t_interval
from scverdict.infer.fitted import LN2, Fitted
from scverdict.mixed import Effect, Fit
from scverdict.stats.fdr import benjamini_hochberg
from scverdict.stats.tails import log10_f_p

_MOST_SHARED = 0.8
_SIZE_GENES = 500


def test_differences(fitted: Sequence[Fitted]) -> pd.DataFrame:
    """Whether one hypothesis's effect differs between cell types, for each gene that two or more have.

    A type's error is its own part plus a loading times an error that all types share through their donors.
    The statistic is what is left after fitting that error and a common effect, so its cost is linear in the
    types. The index is the study's rows, and `most_different` is a position in `fitted`, or -1
    for two types.
    """
    effects = [one.effect for one in fitted]
    rows, count = np.unique(np.concatenate([effect.gene_rows for effect in effects]), return_counts=True)
    q, between = len(effects[0].estimate), [_between_share(one.fit) for one in fitted]
    shared = _shared_by_donors(effects, between)
    # The normal equations of the common effect and the shared error, with the effects as a last column.
    system, inverse_df, parts = np.zeros((len(rows), 2 * q + 1, 2 * q + 1)), np.zeros(len(rows)), []
    system[:, q:-1, q:-1] = np.eye(q)
    for one, share in zip(fitted, between, strict=True):
        whiten, loading = (
            np.linalg.inv(np.linalg.cholesky(one.covariance)),
            np.sqrt(shared * share)[:, None, None],
        )
        part = np.concatenate([whiten, loading * np.eye(q), whiten @ one.value[..., None]], axis=2)
        parts.append((np.searchsorted(rows, one.effect.gene_rows), part / np.sqrt(1 - loading**2)))
        places, part = parts[-1]
        system[places] += part.mT @ part
        inverse_df[places] += 1 / one.effect.df
    precision = np.linalg.inv(system[:, :-1, :-1])
    solved = precision @ system[:, :-1, -1:]

    left = np.square(solved[:, q:, 0]).sum(axis=1)
    largest, most = np.zeros(len(rows)), np.zeros(len(rows), int)
    for index, (places, part) in enumerate(parts):
        squares = np.square(part[..., -1:] - part[..., :-1] @ solved[places]).sum(axis=(1, 2))
        left[places] += squares
        leverage = (part[..., :-1] @ precision[places] * part[..., :-1]).sum(axis=(1, 2)) / q
        squares /= np.maximum(1 - leverage, 1e-9)
        most[places] = np.where(squares > largest[places] * (1 + 1e-6), index, most[places])
        largest[places] = np.maximum(largest[places], squares)
    several = count > 1
    df = q * (count[several] - 1)
    pvalue = 10 ** log10_f_p(left[several] / df, df, (count / inverse_df)[several])
    columns = {
        "cell_types": count[several],
        "most_different": np.where(count > 2, most, -1)[several],
        "pvalue": pvalue,
    }
    return pd.DataFrame({**columns, "qvalue": benjamini_hochberg(pvalue)}, rows[several])


def _between_share(fit: Fit) -> Floats:
    """Per gene, the share of a sample's variance that is not sampling, which no two types have in common."""
    between = fit.variances.sum(axis=0)
    return (between / (between + fit.sampling_variance)).mean(axis=0)


def _shared_by_donors(effects: Sequence[Effect], between: Sequence[Floats]) -> float:
    """The correlation between two types' errors, were there no sampling; from the donors' parts in them."""
    rows = np.unique(np.concatenate([effect.gene_rows for effect in effects]))
    donors = pd.Index(np.concatenate([effect.donors for effect in effects])).unique()
    total, loadings, observed, possible = np.zeros((len(donors), len(rows))), np.zeros(len(rows)), 0.0, 0.0
    for effect, share in zip(effects, between, strict=True):
        places = np.searchsorted(rows, effect.gene_rows)
        cells = np.ix_(donors.get_indexer(effect.donors), places)
        unit = effect.contributions / np.maximum(np.linalg.norm(effect.contributions, axis=0), 1e-30)
        observed += float((total[cells] * unit).sum())
        possible += float(loadings[places] @ np.sqrt(share))
        total[cells] += unit
        loadings[places] += np.sqrt(share)
    return float(np.clip(observed / possible, 0, _MOST_SHARED)) if possible else 0.0


def response_size(fitted: Fitted) -> dict[str, float]:
    """The root mean square of the true log2 effects of the most abundant genes, with its 95% interval.

    Noise adds its variance to each square, and that is taken out. So more cells only narrow the interval.
    """
    genes = np.argsort(-fitted.abundance, kind="stable")[:_SIZE_GENES]
    effect, value = fitted.effect, fitted.value[genes, 0]
    # The error is a t, whose variance exceeds its squared scale.
    square = np.mean(value**2 - effect.covariance[0, 0, genes] / np.maximum(1 - 2 / effect.df[genes], 0.5))
    # Genes move together, so the error is summed within donors.
    by_donor = 2 * effect.contributions[:, genes] @ value / len(genes)
    df = float(np.median(effect.df[genes]))
    error = np.sqrt(np.square(by_donor).sum() * (1 + 2 / df))
    low, high = t_interval(np.array([square]), np.array([error]), df)[0]
    size, low, high = np.sqrt(np.maximum([square, low, high], 0)) / LN2
    return {"genes": len(genes), "rms_log2fc": size, "ci_low": low, "ci_high": high}


def comparable(fitted: Sequence[Fitted]) -> list[int]:
    """The most cell types that ask the same. One that lacks a level has another joint test."""
    alike: dict[object, list[int]] = {}
    for position, one in enumerate(fitted):
        used = one.hypothesis.weights.any(axis=0)
        asks = (
            tuple(np.array(one.fit.design.coefficients)[used]),
            one.hypothesis.weights[:, used].round(6).tobytes(),
        )
        alike.setdefault(asks if one.hypothesis.is_joint else None, []).append(position)
    return max(alike.values(), key=len)


def patterns(n_called: Ints, differs: Flags) -> NDArray[np.str_]:
    """Per gene, from its number of calls and the test of differences. One call alone shows neither."""
    cases = [differs & (n_called == 1), differs, n_called > 1, n_called == 1]
    return np.select(cases, ["specific", "differs", "shared", "unresolved"], "")
