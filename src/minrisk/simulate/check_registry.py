"""The results that can be checked, by name."""

from collections.abc import Callable
from typing import Any

from minrisk.core.running.progress import progress
from minrisk.core.setting_checks import generator, one_of
from minrisk.simulate import decision_checks, ensemble_checks
from minrisk.simulate.check_results import Finding

CHECKS: dict[str, Callable[..., Finding]] = {
    "bayes": decision_checks.bayes,
    "plug-in": decision_checks.plug_in,
    "centred-forest": ensemble_checks.centred_forest,
    "consistency": ensemble_checks.consistency,
    "training-error": decision_checks.training_error,
    "averaging": ensemble_checks.averaging,
    "bootstrap": ensemble_checks.bootstrap_se,
}
"""The checks that `check` can run, by name."""


def check(name: str, random_state: Any = 0) -> Finding:
    """Tests a result of the theory by simulation.

    Parameters
    ----------
    name : str
        One of `CHECKS`: "bayes", "plug-in", "centred-forest", "consistency", "training-error",
        "averaging" or "bootstrap".
    random_state : int or None, default 0
        Seeds the simulation.

    Returns
    -------
    Finding
        What was measured beside what the theory predicts, and whether it `holds`.

    Examples
    --------
    >>> import minrisk as mr
    >>> mr.simulate.check("training-error").holds
    True
    """
    simulation = CHECKS[one_of("The check", name, CHECKS)]
    with progress("Simulating", 1):
        return simulation(generator(random_state))
