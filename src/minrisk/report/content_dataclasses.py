"""What the page is made from. Every share and mean is of held-out rows, and is weighted."""

from collections.abc import Sequence
from typing import NamedTuple

NUMBERS, LOGS, SHARES, DATES, ORDER = "numbers", "logs", "shares", "dates", "order"
LINE, REFERENCE, POINTS, DOTS, BAND = "line", "reference", "points", "dots", "band"


class Axis(NamedTuple):
    title: str
    kind: str = NUMBERS  # dates are seconds since 1970, and an order has no ticks
    includes: Sequence[float] = ()


class Mark(NamedTuple):
    style: str
    xs: Sequence[float]
    ys: Sequence[float]
    label: str = ""


class Chart(NamedTuple):
    x: Axis
    y: Axis
    marks: list[Mark]


class Method(NamedTuple):
    name: str
    description: str
    risk: float
    standing: str  # "chosen", "tied", "worse" or "dropped"
    beside: float  # the error rate, or the mean absolute error


class Misses(NamedTuple):
    """The sizes of a regression's errors."""

    median: float
    ninth_decile: float
    median_share: float | None  # of the actual value, if those are all positive
    guess: float  # the target's median
    median_of_guess: float
    explained: float  # R²
    share_above: float  # of the predictions that were at least the actual value
    against_actual: Chart
    through_time: Chart | None


class Gain(NamedTuple):
    top: float
    threshold: float
    recall: float
    precision: float
    lift: float


class Ranking(NamedTuple):
    """How well one class is picked out."""

    positive: str
    base_rate: float
    auc: float
    gains: list[Gain]
    curve: Chart
    sensitivity: float
    specificity: float
    precision: float


class Mistakes(NamedTuple):
    classes: list[str]
    matrix: list[list[float]]  # actual × predicted
    ranking: Ranking | None
    calibration: Chart


class Driver(NamedTuple):
    column: str
    twins: list[str]  # the columns that say almost the same, and move with it
    rise: float  # in the error when it is shuffled, as a share of that error
    is_clear: bool


class Level(NamedTuple):
    name: str
    estimate: float


class Effect(NamedTuple):
    """A curve or, for a category, its common levels with the commonest's place among them."""

    column: str
    label: str  # the class that the levels' estimates are of
    curve: Chart | None
    levels: list[Level]
    reference: int


class Reason(NamedTuple):
    column: str
    cell: str
    value: float


class Example(NamedTuple):
    title: str
    row: int  # counting from 1
    label: str  # the class that the estimate and the reasons are of
    estimate: float
    actual: float | str
    reasons: list[Reason]


class Rule(NamedTuple):
    conditions: list[str]
    share: float
    label: str
    estimate: float


class Record(NamedTuple):
    target: str
    n_rows: int
    measure: str
    quantile: float | None
    selected_risk: float
    selected_se: float
    methods: list[Method]  # best first
    has_signal: bool  # unless the best is tied with a constant guess
    members: list[tuple[str, float]]  # of a blend that won: descriptions and weights
    why_chosen: str  # if a tied method scored better
    errors: Mistakes | Misses
    drivers: list[Driver] | None  # None if the table is too wide to tell
    effects: list[Effect]
    examples: list[Example]
    rules: list[Rule]
    n_folds: int
    is_forward: bool
    n_groups: int
    is_weighted: bool
    costs: list[tuple[str, str, float]]
    columns: list[tuple[str, str, int]]  # name, kind, and how many are missing
    notes: list[str]
    glossary: list[tuple[str, str]]  # the methods that only the notes name
    warnings: list[str]
