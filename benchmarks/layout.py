"""Lays out measurements as Markdown."""

import numpy as np


def table(title, header, rows):
    lines = [header, [":--", *["--:"] * (len(header) - 1)], *rows]
    return f"### {title}\n\n" + "\n".join("| " + " | ".join(line) + " |" for line in lines)


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            value = seconds / size
            return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"
    raise AssertionError


def megabytes(size):
    return f"{size / 1e6:.{2 if size < 1e6 else 1}f}"


def mean_ratio(ratios):
    return f"**{np.exp(np.nanmean(np.log(ratios))):.2f}×**"


def speeds(title, results, measures, extras=()):
    """minrisk beside the fastest peer, from results by table and by library.

    `measures` is {heading: key}. Each of `extras` is a heading, and a function of minrisk's result
    and the peers' by name. A peer's result is None where it gave no answer of equal quality.
    """
    rows, ratios = [], []
    for name, by_library in results.items():
        ours = by_library["minrisk"]
        peers = {key: each for key, each in by_library.items() if key != "minrisk" and each}
        rows.append([name, "{:,} × {:,}".format(*ours["shape"])])
        ratios.append([])
        for key in measures.values():
            fastest = min(peers, key=lambda peer, key=key: peers[peer][key], default="no peer")
            ratios[-1].append(peers[fastest][key] / ours[key] if peers else np.nan)
            rows[-1] += [
                duration(ours[key]),
                f"{ratios[-1][-1]:.1f}× {fastest}".removeprefix("nan× "),
            ]
        rows[-1] += [cell(ours, peers) if peers else "" for _, cell in extras]
    means = [cell for each in np.array(ratios).T for cell in ("", mean_ratio(each))]
    rows.append(["**Geometric mean**", "", *means, *[""] * len(extras)])
    timed = [cell for heading in measures for cell in (heading, "Speed-up")]
    return table(title, ["Table", "Rows × columns", *timed, *(each for each, _ in extras)], rows)


def beside_scikit_learn(ours, peers):
    """Peak memory."""
    sizes = (each.get("memory", np.nan) for each in (ours, peers.get("scikit-learn", {})))
    return " / ".join(map(megabytes, sizes))
