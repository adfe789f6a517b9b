import numpy as np
import pytest

import minrisk as mr

Y = ["yes"] * 10 + ["no"] * 5
PREDICTED = ["yes"] * 8 + ["no"] * 6 + ["yes"]


def test_risk_is_the_mean_loss_with_its_standard_error():
    losses = np.array([0] * 8 + [1, 1] + [0] * 4 + [5])
    result = mr.risk(Y, PREDICTED, costs={("no", "yes"): 5})
    assert (result.risk, result.se) == pytest.approx(
        (losses.mean(), losses.std(ddof=1) / np.sqrt(15))
    )
    assert str(result) == "Mean cost: 0.47 ± 0.34 (± SE)"


@pytest.mark.parametrize(
    ("y", "predicted", "options", "expected"),
    [
        ([1, 2, 3], [1, 2, 5], {}, 1 / 3),
        ([1, 2, 3], [1, 2, 5], {"loss": "squared"}, 4 / 3),
        ([1.0, 2.0, 3.0], [1.0, 2.0, 5.0], {}, 4 / 3),
        ([1, 2], [1.5, 2.0], {}, 0.125),
        ([0.5, 2.0], [1, 2], {}, 0.125),
        ([1.0, 1.0, 5.0, 5.0], [1.0, 5.0, 5.0, 5.0], {}, 0.25),
        (["no"], ["no"], {"costs": {("no", "yes"): 5}}, 0),
    ],
)
def test_the_loss_suits_the_values(y, predicted, options, expected):
    assert mr.risk(y, predicted, **options).risk == pytest.approx(expected)


@pytest.mark.parametrize(
    ("y", "predicted"), [([10, 20, 30], [12, 19, 33]), (np.arange(99.0) % 26, np.arange(99.0) % 25)]
)
def test_whole_numbers_that_could_be_either_need_the_loss_named(y, predicted):
    with pytest.raises(mr.InputError, match="loss="):
        mr.risk(y, predicted)


def test_a_confusion_table_holds_the_weights_given():
    assert mr.confusion([0, 1, 1], [0, 1, 0], sample_weight=[0.2, 0.3, 0.5]).matrix.tolist() == [
        [0.2, 0],
        [0.5, 0.3],
    ]


def test_weights_are_repeats_and_no_row_is_less_than_one():
    weights = np.arange(15) % 4
    repeated = mr.confusion(np.repeat(Y, weights), np.repeat(PREDICTED, weights))
    weighted = mr.confusion(Y, PREDICTED, sample_weight=weights)
    assert str(weighted) == str(repeated)
    assert weighted.se == pytest.approx(repeated.se)
    assert mr.risk(Y, PREDICTED, sample_weight=[1 / 15] * 15).se == pytest.approx(
        mr.risk(Y, PREDICTED).se
    )


def test_copies_in_a_group_do_not_shrink_the_standard_error():
    grouped = mr.risk(Y * 4, PREDICTED * 4, groups=list(range(15)) * 4)
    assert grouped.se == pytest.approx(mr.risk(Y, PREDICTED).se)


@pytest.mark.parametrize(
    ("predicted", "options", "message"),
    [
        (PREDICTED[1:], {}, "predicted has 14 rows"),
        (PREDICTED, {"costs": {("bad", "good"): 5}}, "name 'bad'"),
        ([1] * 15, {}, "predicted holds 1"),
        (PREDICTED, {"costs": {("No", "yes"): 5}}, "name 'No'"),
    ],
)
def test_bad_input(predicted, options, message):
    with pytest.raises(mr.InputError, match=message):
        mr.risk(Y, predicted, **options)


def test_confusion_of_two_classes():
    result = mr.confusion(Y, PREDICTED)
    assert (result.tp, result.fp, result.fn, result.tn) == (8, 1, 2, 4)
    assert (result.sensitivity, result.specificity, result.precision) == (0.8, 0.8, 8 / 9)
    assert result.table.rows() == [("no", 4, 1), ("yes", 2, 8)]
    assert result.error_rate == pytest.approx(result.risk)
    # prop.test(8, 10, correct = FALSE)$conf.int
    assert result.rates.row(1)[2:] == pytest.approx((0.4901624715, 0.9433178485))
    assert "actual \\ predicted" in str(result)
    assert mr.confusion(Y, PREDICTED, positive="no").tp == 4


def test_confusion_of_more_classes_needs_a_positive_one():
    y, predicted = ["a", "b", "c", "c"], ["a", "c", "c", "b"]
    assert not hasattr(mr.confusion(y, predicted), "sensitivity")
    assert mr.confusion(y, predicted, positive="c").sensitivity == 0.5


def test_labels_stay_text_in_a_notebook_and_a_terminal():
    result = mr.confusion(["<script>", "\x1b[2J"], ["<script>"] * 2)
    assert "<script>" not in result._repr_html_()
    assert "\x1b" not in str(result)
