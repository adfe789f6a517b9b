"""Brings the parts of older files into today's form. The models' own checks then apply."""

import dataclasses
from typing import Any

import numpy as np

from minrisk.combine.class_densities import ClassDensities
from minrisk.core.typing import Array
from minrisk.smoothers.densities.cosine_density import CosineDensity
from minrisk.smoothers.densities.density_evaluation import KernelEstimate
from minrisk.smoothers.densities.kernel_density import KernelDensity


def without_counts(fields: dict[str, Any]) -> dict[str, Any]:
    """For `CosineEstimate`. In format 1, naive Bayes's said how many terms each column used."""
    coefficients, counts = fields.pop("coefficients"), fields.pop("counts")
    is_used = np.arange(coefficients.shape[1]) < counts[:, None]
    return fields | {"coefficients": coefficients * is_used}


@dataclasses.dataclass(frozen=True)
class Marginals:
    """Format 1: naive Bayes's densities of these columns, by class."""

    columns: Array
    by_class: tuple[Any, ...]


def marginals_as_densities(learnt: dict[str, Any]) -> dict[str, Any]:
    """For `DensityClassifier`, whose `marginals_` join its other `densities_`."""
    if (marginals := learnt.pop("marginals_", None)) is not None:
        learnt["terms_"] = np.concatenate([learnt["terms_"], marginals.columns])
        learnt["densities_"] += (ClassDensities(marginals.by_class),)
    return learnt


def densities_as_estimates(fields: dict[str, Any]) -> dict[str, Any]:
    """For `ClassDensities`, which in format 1 held a whole estimator for each class."""

    def as_estimate(density: Any) -> Any:
        if isinstance(density, KernelDensity):
            origins = density.encoding_.centres
            bounds = (density.limits_.T * density._units + origins).T
            return KernelEstimate(
                density.smoother_, origins, density.bandwidths_, bounds, density.n_jobs
            )
        return density._fitted if isinstance(density, CosineDensity) else density

    return {"by_class": tuple(map(as_estimate, fields["by_class"]))}
