import json

import numpy as np
import pytest
from scipy.stats import norm

import minrisk as mr
from minrisk import simulate
from minrisk.cli import main

BROKEN = {
    "bayes": lambda X, costs: 1 * (X[:, 0] > 1),
    "plug-in": lambda chances: chances < 0.5,
    "centred-forest": lambda n_rows: simulate.CentredForestRegressor(4, n_estimators=2),
    "consistency": lambda n_rows: mr.ForestRegressor(3, max_leaf_nodes=4),
    "training-error": lambda n_steps, n_rows: 0,
    "averaging": lambda members: members[0],
    "bootstrap": lambda values, rng: mr.bootstrap(np.mean, values[::2], n_resamples=2).se,
}


@pytest.mark.parametrize("name", simulate.CHECKS)
def test_a_check_holds_and_fails_for_a_broken_rule(name):
    assert simulate.check(name).holds
    assert not simulate.CHECKS[name](np.random.default_rng(0), BROKEN[name]).holds


@pytest.mark.parametrize("cost", [1, 4])
def test_two_gaussians_have_their_closed_form(cost):
    problem, costs = (
        simulate.gaussian_mixture([0, 2], priors=[3, 1], labels=["a", "b"]),
        {("b", "a"): cost},
    )

    def risk_at(cut):
        return 0.75 * norm.sf(cut) + 0.25 * cost * norm.cdf(cut - 2)

    best, least = 1 + np.log(3 / cost) / 2, problem.bayes_risk(costs)
    assert problem.bayes_rule([[best - 0.01], [best + 0.01]], costs).tolist() == ["a", "b"]
    assert least.risk == pytest.approx(risk_at(best), abs=4 * least.se)
    excess = problem.excess_risk(lambda X: np.where(X[:, 0] > 0, "b", "a"), costs)
    assert excess.risk == pytest.approx(risk_at(0) - risk_at(best), abs=4 * excess.se)
    X, y = problem.sample(50_000)
    assert mr.risk(y, problem.bayes_rule(X, costs), costs=costs).risk == pytest.approx(
        least.risk, abs=0.01
    )


@pytest.mark.parametrize("make", [simulate.sparse, simulate.additive, simulate.friedman])
def test_noise_is_what_is_left_of_a_regression(make):
    problem = make(noise=0.5)
    X, y = problem.sample(20_000)
    assert np.var(y - problem.regression_function(X)) == pytest.approx(0.25, rel=0.05)
    assert problem.bayes_risk().risk == 0.25
    assert problem.excess_risk(lambda X: problem.bayes_rule(X) + 2).risk == pytest.approx(4)
    assert not np.isin(problem.test_rows(100), X).any()


def test_xor_flips_its_share():
    assert simulate.xor(noise=0.2).bayes_risk().risk == pytest.approx(0.2)


def test_a_centred_tree_halves_its_columns_whatever_the_response():
    X, y = np.c_[np.arange(64.0), np.arange(64) % 7], np.arange(64.0) ** 2
    model = simulate.CentredForestRegressor(3, columns=0).fit(X, y)
    assert model.predict(X) == pytest.approx(y.reshape(8, 8).mean(axis=1).repeat(8))
    first, second = (
        simulate.CentredForestRegressor(3).fit(X, each).trees_.leaves(X, 1)
        for each in (y, np.sin(y))
    )
    assert np.array_equal(first, second)
    assert len(np.unique(first, axis=1).T) > 10


def test_the_command_prints_and_draws(tmp_path, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["simulate", "training-error", "--json", "--figure", str(tmp_path / "gap.png")])
    assert json.loads(capsys.readouterr().out)["holds"]
    assert (tmp_path / "gap.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match="2"):
        main(["simulate", "bays"])
