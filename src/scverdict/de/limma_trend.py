"""limma-trend: least squares on log values, with variances squeezed towards a trend in the gene's mean."""

from scverdict.arrays import Floats
from scverdict.core.observations import Observations
from scverdict.de.effects import difference_scale
from scverdict.de.estimates import Estimates
from scverdict.de.moderated_t import ModeratedFit, last_terms, moderate, residual_df
from scverdict.de.questions import last_column
from scverdict.recipes import Recipe
from scverdict.stats.linear import LinearModel, over_genes
from scverdict.stats.moments import ONE, VALUE, stored_values
from scverdict.stats.normalise import LOG2


def fit(observations: Observations, recipe: Recipe) -> ModeratedFit:
    df = residual_df(observations.model)
    model = LinearModel(observations.model)
    matrix, scale = stored_values(observations)

    def least_squares(genes: slice) -> list[Floats]:
        moments = model.moments(matrix, scale, genes)
        solved = model.solve(moments)
        coefficients, covariance, squares = last_terms(solved, model.columns.shape[1])
        return [
            coefficients,
            covariance[:1].copy(),
            squares,
            moments[..., VALUE, ONE].sum(axis=1) / matrix.shape[0],
        ]

    # Without weights, all genes have one covariance.
    coefficients, covariance, squares, mean = over_genes(least_squares, matrix.shape[1])
    label = difference_scale(observations, log2=scale is not None and scale.unit == LOG2)
    return moderate(coefficients, covariance[:1], squares, df, label, mean, recipe.robust)


def test(observations: Observations, recipe: Recipe) -> Estimates:
    return fit(observations, recipe).test(last_column(observations.model))
