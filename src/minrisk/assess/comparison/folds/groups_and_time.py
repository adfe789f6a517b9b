"""Finds repeated subjects and time order, which shuffled folds would let a model exploit.

Names and counts only propose a column. It is taken if the errors of a forest, on rows held out
along that column, are more alike within its subjects or periods than shuffled errors are.
"""

import dataclasses
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from minrisk.assess.column_cleaning import leave_out
from minrisk.assess.comparison.folds.dates_in_several_columns import date_parts, in_order_of
from minrisk.assess.derived_columns.text_and_code_detection import is_key_name, words_of
from minrisk.assess.row_times import as_times, read_times
from minrisk.base.model_adapter import fit_copy
from minrisk.core.errors import InputError, listing, require
from minrisk.core.losses import loss_for
from minrisk.core.notes import Note
from minrisk.core.setting_checks import is_word
from minrisk.core.typing import Array
from minrisk.forests.estimators import ForestClassifier, ForestRegressor
from minrisk.tables.dataset import Dataset
from minrisk.tables.derived_columns import column_of
from minrisk.tables.schema import CATEGORY, NUMBER, Table
from minrisk.tables.targets import number_groups

_SUBJECT = re.compile(
    r"(patient|subject|subj|participant|person|respondent|individual|user|customer|client|"
    r"student|child|animal|speaker|household)( ?(id|no|nr|number|code))?"
)
_PLACE = re.compile(r"\b(zip|zipcode|postcode|postal|city|town|county|neighbou?rhood|district)\b")
_TIME_WORDS = "year|date|day|week|month|quarter|period|time|timestamp|datetime"
_TIME = re.compile(rf"(.* )?({_TIME_WORDS})|t")
_BIRTH = re.compile(r"birth|\b(dob|born)\b")
_LEAST_ROWS, _LEAST_SUBJECTS, _LEAST_TIMES = 30, 10, 10
_MOST_CELLS, _MOST_ROWS, _MOST_CLASSES, _MOST_TRIED = 400_000, 10_000, 8, 3
_N_TREES, _N_SHUFFLES, _DOUBT = 40, 300, 0.01
#: The least correlation of errors that counts: for a column that is named as a subject or is a
#: time, and for one that may well be a plain category.
_SLIGHT, _STRONG = 0.05, 0.3
_LAG_SHARES = 0.4, 0.3, 0.2, 0.1


class Structure(NamedTuple):
    data: Dataset
    #: The columns that give the groups and the times, if any do.
    groups: str | None
    time: str | None
    notes: list[str]


def find_structure(
    data: Dataset, groups: Any, time: Any, keep: Any, rng: np.random.Generator
) -> Structure:
    """Each of `groups` and `time` is "auto", None or a column's name. `time` may be a vector.

    Unless it is kept, a column of groups is no predictor, as new rows will be of other groups.
    """
    schema, notes = data.table.schema, []
    can_search = len(data) >= _LEAST_ROWS and not data.table.is_sparse
    is_named = any(isinstance(each, str) and each != "auto" for each in (groups, time))
    require(
        not (is_named and data.table.is_sparse), "With a sparse X, pass groups and time as vectors."
    )
    subject = time_column = times = None
    if is_word(time, "auto"):
        time_column = _find_time(data, rng) if can_search else None
    elif isinstance(time, str):
        [time_column] = schema.places(time)
    elif time is not None:
        times = read_times(time, data.is_kept)
    if is_word(groups, "auto"):
        subject = _find_subject(data, time_column, rng) if can_search else None
    elif isinstance(groups, str):
        [subject] = schema.places(groups)

    if time_column is not None:
        name = listing([schema.name(j) for j in date_parts(schema, time_column)])
        times = _times_in(data.table, time_column)
        notes.append(_time_note(name, is_word(time, "auto"), int(np.isnan(times).sum())))
    if times is not None:
        data = dataclasses.replace(data, times=np.where(np.isnan(times), -np.inf, times))
    if subject is not None:
        data = dataclasses.replace(data, groups=_as_groups(data.table.matrix[:, subject]))
        if keep is not True and schema.name(subject) not in keep:
            data = leave_out(data, [subject])
        notes.append(_subject_note(schema.name(subject), is_word(groups, "auto"), data))
    names = (None if j is None else schema.name(j) for j in (subject, time_column))
    return Structure(data, next(names), next(names), notes)


def _time_note(name: str, is_found: bool, n_missing: int) -> str:
    reason = "Errors are alike in rows close in time. " * is_found
    period = f"a period of {name}, after training on all earlier rows."
    period += f" The {n_missing:,} rows that lack it count as the earliest." * (n_missing > 0)
    return Note(
        f"{reason}Each fold is tested on {period}",
        "To shuffle: time=None, --shuffle." * is_found,
        in_report=f"{reason}Each test is on {period}",
    )


def _subject_note(name: str, is_found: bool, data: Dataset) -> str:
    whole = f"Errors are alike in rows that share {name!r}. " * is_found
    whole += f"Each of the {data.n_units:,} values of {name!r} stays whole in one"
    return Note(
        f"{whole} fold, so the figures are for new ones.",
        "If new rows will be of the same ones: groups=None, --shuffle." * is_found,
        in_report=f"{whole} part, so the figures are for new ones.",
    )


def _times_in(table: Table, j: int) -> Array:
    if len(parts := date_parts(table.schema, j)) > 1:
        return in_order_of(table, parts)
    return as_times(column_of(table, j), table.schema.name(j))


def _as_groups(values: Array) -> Array:
    """A row without a value is a group of its own."""
    codes = np.unique(values, return_inverse=True, equal_nan=False)[1]
    return number_groups(codes)


def _find_subject(data: Dataset, time_column: int | None, rng: np.random.Generator) -> int | None:
    schema, proposals = data.table.schema, []
    for j, values in enumerate(data.table.matrix.T):
        words = words_of(schema.name(j))
        is_person = _SUBJECT.fullmatch(words) is not None
        is_named = is_person or is_key_name(schema.name(j))
        is_level = schema.kinds[j] == CATEGORY and not _PLACE.search(words)
        if j == time_column or not (is_level or (schema.kinds[j] == NUMBER and is_named)):
            continue
        groups = _as_groups(values)
        sizes = np.bincount(groups)
        n_repeated = np.count_nonzero(sizes > 1)
        # A few large shops will be met again. Many small groups are a sample of more.
        are_many = is_person or len(sizes) >= sizes[groups].mean()
        if n_repeated < max(_LEAST_SUBJECTS, len(sizes) / 20) or not are_many:
            continue
        if (
            is_person
            or time_column is None
            or not _is_panel(groups, _times_in(data.table, time_column))
        ):
            proposals.append((not is_named, -n_repeated, j, groups))
    for is_unnamed, _, j, groups in sorted(proposals, key=lambda each: each[:3])[:_MOST_TRIED]:
        rows, errors = _held_out_errors(data, j, groups, rng)
        if _are_alike(
            errors, _within_groups(groups[rows]), _STRONG if is_unnamed else _SLIGHT, rng
        ):
            return j
    return None


def _is_panel(groups: Array, times: Array) -> bool:
    """Whether most later rows are of groups that were met early, which forward folds mimic."""
    is_early = times <= np.nanmedian(times)
    return bool(is_early.all() or np.isin(groups[~is_early], groups[is_early]).mean() > 0.5)


def _find_time(data: Dataset, rng: np.random.Generator) -> int | None:
    schema, proposals = data.table.schema, []
    for j, kind in enumerate(schema.kinds):
        try:
            values = _times_in(data.table, j)
        except InputError:
            continue
        words = words_of(schema.name(j))
        is_date = kind != NUMBER or len(date_parts(schema, j)) > 1
        is_named = _TIME.fullmatch(words)
        if not (is_date or is_named) or _BIRTH.search(words) or np.isnan(values).mean() > 0.1:
            continue
        steps = np.diff(values[~np.isnan(values)])
        # A panel starts again for each subject, and so is in order only for the most part.
        is_in_order = min((steps < 0).sum(), (steps > 0).sum()) <= 0.15 * np.count_nonzero(steps)
        n_times = len(np.unique(values))
        gives_an_order = is_date or (is_in_order and _never_repeats_a_cycle(values, words))
        if gives_an_order and n_times >= _LEAST_TIMES:
            may_be_an_age = not (is_in_order or re.fullmatch(_TIME_WORDS, words))
            proposals.append((may_be_an_age, not is_date, -n_times, j))
    for may_be_an_age, *_, j in sorted(proposals)[:_MOST_TRIED]:
        if _errors_follow_time(data, j, may_be_an_age, rng):
            return j
    return None


def _never_repeats_a_cycle(values: Array, words: str) -> bool:
    """The months of a year, or the days of a month, give no order if they come round again."""
    steps = np.diff(values)
    return (
        "year" in words or np.nanmax(values) > 53 or not ((steps < 0).any() and (steps > 0).any())
    )


def _errors_follow_time(
    data: Dataset, j: int, may_be_an_age: bool, rng: np.random.Generator
) -> bool:
    """In a date such as that of joining, a smooth trend is no proof: it is the effect of age."""
    shuffled = rng.permutation(len(data))  # so that a file sorted by its target shows nothing
    times = _times_in(data.table, j)
    ranks = shuffled[times[shuffled].argsort(kind="stable")].argsort()
    n_periods = max(10, len(data) // 500)
    rows, errors = _held_out_errors(data, j, ranks * n_periods // len(data), rng)
    if may_be_an_age:
        trend = np.vander(2 * ranks[rows] / len(data) - 1, 4)
        errors = errors - trend @ np.linalg.lstsq(trend, errors)[0]
    return _are_alike(errors[ranks[rows].argsort()], _just_before, _SLIGHT, rng)


def _held_out_errors(
    data: Dataset, column: int, groups: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Some rows, and their errors from trees that saw neither this column nor their group."""
    n_rows = min(_MOST_ROWS, max(1000, _MOST_CELLS // data.table.matrix.shape[1]))
    ranks = rng.permutation(groups.max() + 1)[groups]
    # Groups are taken whole, unless they are so large that only a few would be.
    share = max(n_rows / len(data), min(1, 2 * _LEAST_SUBJECTS / (groups.max() + 1)))
    rows = np.flatnonzero(ranks < share * (groups.max() + 1))
    rows = np.sort(rng.permutation(rows)[:n_rows])
    plain = dataclasses.replace(
        data, groups=groups, weights=np.ones(len(data)), loss=loss_for(None, data.n_classes > 0)
    )
    sample = leave_out(plain.take(rows), [column])
    kind = ForestClassifier if data.n_classes else ForestRegressor
    forest = fit_copy(kind(_N_TREES, min_samples_leaf=5, oob_score=True), sample)
    y, estimates = sample.target.values, forest.oob_prediction_
    if data.n_classes:
        commonest = np.argsort(-np.bincount(y), kind="stable")[:_MOST_CLASSES]
        errors = (y[:, None] == commonest) - estimates[:, commonest]
    else:
        errors = (y - estimates)[:, None]
        errors = errors.clip(*np.nanquantile(errors, [0.01, 0.99]))
    return rows, np.nan_to_num(errors)


def _within_groups(groups: Array) -> Callable[[Array], Array]:
    """From errors, the mean of the others in each row's group."""
    others = np.bincount(groups)[groups, None] - 1
    members = scipy.sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    by_row = (others > 0) / np.maximum(others, 1) / np.mean(others > 0)
    return lambda errors: ((members @ errors)[groups] - errors) * by_row


def _just_before(errors: Array) -> Array:
    """From errors in time order, a weighted mean of the few before each."""
    means = np.zeros_like(errors)
    for lag, share in enumerate(_LAG_SHARES, start=1):
        means[lag:] += share * errors[:-lag]
    return means


def _are_alike(
    errors: Array, neighbours: Callable[[Array], Array], least: float, rng: np.random.Generator
) -> bool:
    """Whether errors have this correlation with their neighbours', and more than shuffled ones."""
    errors = errors - errors.mean(axis=0)

    def correlation(each: Array) -> float:
        return (each * neighbours(each)).sum() / ((each**2).sum() or np.inf)

    if (found := correlation(errors)) < least:
        return False
    by_chance = [correlation(rng.permutation(errors)) for _ in range(_N_SHUFFLES)]
    return bool(found > np.quantile(by_chance, 1 - _DOUBT))
