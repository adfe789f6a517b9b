"""Gives a comparison's fitted model what it needs to be used on new rows."""

from typing import Any

from minrisk.assess.comparison.race.racing import Race
from minrisk.assess.scoring.conformal_scores import learn_conformal


def finished(model: Any, race: Race, name: Any) -> Any:
    """With intervals or sets from its held-out estimates, and a summary to measure drift by."""
    data = race.deriver.from_all_rows
    held_out = race.calibrated(name)
    model.conformal_ = learn_conformal(model, data, held_out, race.folds, n_jobs=race.n_jobs)
    model.dialects_ = race.deriver.dialects
    return model._summarise(data)
