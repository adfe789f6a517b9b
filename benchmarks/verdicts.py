"""Whether `compare`'s figure is true, what structure it sees, and how it bears size."""

import itertools
import json
import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import scipy.signal

import minrisk as mr
from benchmarks import datasets, public_tables
from benchmarks.layout import duration, table
from benchmarks.measuring import resident_bytes

_N_SAMPLES = {100: 40, 1000: 15, 5000: 6}
_STRUCTURES = "independent", "little noise", "subjects", "drifting errors", "random walk"
_N_NEW_ROWS, _ROWS_A_SUBJECT, _N_PLAIN_TABLES = 20_000, 5, 200
_SIZES = {"1,000,000 × 20, 2 classes": (10**6, 20, 2), "1,000,000 × 20, numbers": (10**6, 20, 0)}
_SIZES |= {
    "4,000 × 10, 500 classes": (4000, 10, 500),
    "8,000 × 10, 2,000 classes": (8000, 10, 2000),
}


def draw(structure, n_rows, is_class, rng):
    """The rows to train on come first. In time order, the rest are many draws of what follows."""
    is_in_time = structure in ("drifting errors", "random walk")
    n_ahead = n_rows // 6
    n_futures = _N_NEW_ROWS // n_ahead
    n_all = n_rows + n_futures * n_ahead
    X = pd.DataFrame(rng.normal(size=(n_all, 5))).add_prefix("x")
    noise = rng.normal(size=n_all) * (0.1 if structure == "little noise" else 1)
    if structure == "subjects":
        subjects = np.arange(n_all) // _ROWS_A_SUBJECT
        X = 0.3 * X + rng.normal(size=(n_all, 5))[subjects]
        noise = 0.5 * noise + rng.normal(size=n_all)[subjects]
        X["patient_id"] = np.char.add("p", subjects.astype(str))
    if is_in_time:
        memory, step = (1, 3 / n_rows**0.5) if structure == "random walk" else (0.9, 0.5)
        past = scipy.signal.lfilter([step], [1, -memory], rng.normal(size=n_rows))
        shocks = rng.normal(size=(n_futures, n_ahead))
        start = np.full((n_futures, 1), memory * past[-1])
        futures = scipy.signal.lfilter([step], [1, -memory], shocks, zi=start)[0]
        noise = 0.3 * noise + np.r_[past, futures.ravel()]
        days = np.r_[np.arange(n_rows), n_rows + np.tile(np.arange(n_ahead), n_futures)]
        X["date"] = np.datetime64("2000-01-01") + days
    y = (X["x0"] + np.sin(2 * X["x1"]) + X["x2"] * X["x3"] / 2 + noise).to_numpy()
    return X, y > 0 if is_class else y


def coverage(structure, n_rows, is_class):
    """For each sample: the figure, its SE, the winner's true risk, and whether folds were right."""
    outcomes = []
    for seed in range(_N_SAMPLES[n_rows]):
        X, y = draw(structure, n_rows, is_class, np.random.default_rng([seed, n_rows]))
        if len(set(y[:n_rows])) == 1:
            continue
        result = mr.compare(X[:n_rows], y[:n_rows])
        new, actual = X[n_rows:], y[n_rows:]
        if is_class:
            probabilities = result.best_.predict_proba(new)
            truth = mr.risk(actual, probabilities, loss="log", classes=[False, True])
        else:
            truth = mr.risk(actual, result.best_.predict(new), loss="squared")
        is_found = (result.groups or result.time) is not None
        outcomes.append([result.selected_risk_, result.selected_se_, truth.risk, is_found])
    return outcomes


def structure_seen(X, y):
    """What it decided, in words."""
    task = "regression" if y.dtype.kind == "f" else "classification"
    result = mr.compare(X, y, methods=["baseline"], task=task, repeats=1)
    seen = [f"groups: {result.groups}"] * bool(result.groups)
    seen += [f"time: {result.time}"] * bool(result.time)
    seen += [f"wild: {name}" for name in result.wild_values]
    return ", ".join(seen)


def false_alarms():
    """On tables whose dates, identifiers, categories and long tails are all innocent."""
    seen = []
    for seed in range(_N_PLAIN_TABLES):
        rng = np.random.default_rng(seed)
        n_rows = int(rng.choice([100, 300, 1000, 3000]))
        X, y = (each[:n_rows] for each in draw("independent", n_rows, seed % 2, rng))
        shops = rng.integers(0, 6, n_rows)
        X = X.assign(
            joined=np.datetime64("2000-01-01") + np.sort(rng.integers(0, 5000, n_rows)),
            customer_id=rng.integers(0, n_rows // 4, n_rows),
            shop=np.char.add("s", shops.astype(str)),
            income=rng.lognormal(10, 1.5, n_rows).round(),
            visits=rng.negative_binomial(0.5, 0.1, n_rows),
        )
        seen.append(structure_seen(X, y if seed % 2 else y + shops))
    return [sum(kind in each for each in seen) for kind in ("groups", "time", "wild")]


def measure(_, library, size):
    n_rows, n_columns, n_classes = _SIZES[size]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.normal(size=n_rows)
    if n_classes == 2:
        y = y > 0
    elif n_classes:
        codes = rng.integers(0, n_classes, n_rows)
        X += 2 * rng.normal(size=(n_classes, n_columns))[codes]
        y = np.char.add("c", codes.astype(str))
    started = time.perf_counter()
    result = mr.compare(X, y)
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "memory": resident_bytes("VmHWM"), "winner": result.best_method_}


def coverage_table(results):
    rows, covered = [], []
    for structure in _STRUCTURES:
        for is_class in True, False:
            rows.append([f"{structure}, {'classes' if is_class else 'numbers'}"])
            found = []
            for n_rows in _N_SAMPLES:
                job = structure, n_rows, is_class
                name = "verdicts-coverage-{}-{}-{}".format(*job)
                risk, se, truth, is_found = np.array(results.get(name, partial(coverage, *job))).T
                covered.append(np.abs(risk - truth) <= 1.96 * se)
                found.extend(is_found)
                rows[-1].append(f"{covered[-1].mean():.2f}, ±{np.median(1.96 * se / risk):.0%}")
            rows[-1].append(f"{np.mean(found):.2f}")
    by_size = (np.concatenate(covered[i :: len(_N_SAMPLES)]) for i in range(len(_N_SAMPLES)))
    rows.append(["**All**", *(f"**{each.mean():.2f}**" for each in by_size), ""])
    header = ["Rows", *(f"{n:,}, {count} samples" for n, count in _N_SAMPLES.items())]
    title = "How often `compare`'s 95% interval holds the true risk, and its width"
    return table(title, [*header, "Structure found"], rows)


def run(results, sources):
    warnings.simplefilter("ignore")

    def on_real_tables():
        frames = ((name, datasets.load(each)) for name, each in sources.items())
        public = ((name, public_tables.load(name)) for name in public_tables.NAMES)
        return {
            name: structure_seen(frame.drop(columns="target"), datasets.response(frame))
            for name, frame in itertools.chain(frames, public)
        }

    real = results.get("verdicts-real", on_real_tables)
    alarms = results.get("verdicts-false-alarms", false_alarms)
    seen = [[name, each] for name, each in real.items() if each]
    seen.append([f"the other {len(real) - len(seen)}", "nothing"])
    words = "groups in {}, time in {}, wild cells in {}".format(*alarms)
    seen.append([f"{_N_PLAIN_TABLES} generated, with no structure", words])
    sizes = {size: results.of("verdicts", "size", "minrisk", size) for size in _SIZES}
    large = [
        [size, duration(each["seconds"]), f"{each['memory'] / 1e9:.1f} GB", each["winner"]]
        for size, each in sizes.items()
    ]
    return "\n\n".join(
        [
            coverage_table(results),
            table("What `compare` sees in a table", ["Table", "Found"], seen),
            table("`compare` on large tables", ["Table", "Time", "Peak memory", "Winner"], large),
        ]
    )


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
