"""limma-trend: least squares on log values, with variances squeezed towards a trend in the gene's mean."""

from scverdict.arrays import Floats
from scverdict.core.observations import Observations
from scverdict.de.effects import difference_scale
from scverdict.de.estimates import Estimates
from scverdict.de.moderated_t import moderated_t, residual_df, tested_term
from scverdict.recipes import Recipe
from scverdict.stats.linear import LinearModel, over_genes
from scverdict.stats.moments import ONE, VALUE, stored_values
from scverdict.stats.normalise import LOG2


def test(observations: Observations, recipe: Recipe) -> Estimates:
    df = residual_df(observations.model)
    model = LinearModel(observations.model)
    matrix, scale = stored_values(observations)

    def fit(genes: slice) -> list[Floats]:
        moments = model.moments(matrix, scale, genes)
        return [*tested_term(model.solve(moments)), moments[..., VALUE, ONE].sum(axis=1) / matrix.shape[0]]

    effect, unscaled_variance, squares, mean = over_genes(fit, matrix.shape[1])
    label = difference_scale(observations, log2=scale is not None and scale.unit == LOG2)
    return moderated_t(effect, unscaled_variance, squares, df, label, mean, recipe.robust)
