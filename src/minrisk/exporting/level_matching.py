"""Finds each text's level, as `tables/column_matching.py` does.

ONNX can change a text's case only by a locale, which the scoring machine may lack. So other
spellings are matched by regular expressions: one for each bit of the level's number.
"""

import collections
import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from minrisk.exporting.graph_builder import Value, total
from minrisk.tables.column_matching import without_zero_decimals
from minrisk.tables.schema import loose

#: What `str.strip` removes, in the syntax of RE2, which ONNX prescribes.
_SPACE = r"[\pZ\t-\r\x1c-\x1f\x{85}]"
_MOST_CHARACTERS = 20_000  # in the patterns that are joined, as RE2 limits an expression's memory


def codes_of_texts(texts: Value, levels: Sequence[str]) -> Value:
    """Each text's place among the levels, or NaN."""
    distinct, _, places = texts.graph.node("Unique", [texts], {}, n_outputs=3)
    codes = distinct.apply(
        "LabelEncoder",
        keys_strings=list(levels) or [""],
        values_tensor=np.arange(len(levels), dtype=float) if levels else np.array([np.nan]),
        default_tensor=np.array([np.nan]),
    )
    for some in _in_batches(_loose_patterns(levels)):
        codes = codes.filled(_codes_matching(distinct, some, margin=f"{_SPACE}*"))
    for some in _in_batches(_whole_number_patterns(levels)):
        codes = codes.filled(_codes_matching(distinct, some))
    return codes.apply("Gather", places)


def codes_of_numbers(numbers: Value, codes: Mapping[float, float]) -> Value:
    """Each number's code, or NaN."""
    known = codes or {0.0: np.nan}  # the operator needs a key
    return numbers.apply(
        "LabelEncoder",
        keys_tensor=np.array(list(known), float),
        values_tensor=np.array(list(known.values()), float),
        default_tensor=np.array([np.nan]),
    )


def _loose_patterns(levels: Sequence[str]) -> dict[int, str]:
    """By code, for the levels that differ from all others in more than case and outer spaces."""
    counts = collections.Counter(map(loose, levels))
    patterns = {}
    for code, level in enumerate(levels):
        if counts[key := loose(level)] == 1:
            # RE2 folds case a letter at a time, and knows nothing of composed accents.
            cases = key, key.replace("ss", "ß"), level.strip()
            forms = {unicodedata.normalize(form, case) for form in ("NFC", "NFD") for case in cases}
            spellings = sorted(_literal(form) for form in forms if loose(form) == key)
            patterns[code] = f"(?i:{'|'.join(spellings)})" if key else _SPACE  # "" is missing
    return patterns


def _whole_number_patterns(levels: Sequence[str]) -> dict[int, str]:
    codes = {without_zero_decimals(level): code for code, level in enumerate(levels)}
    return {
        code: rf"{digits}|\s*{digits}\.0+\s*"
        for digits, code in codes.items()
        if re.fullmatch(r"-?\d+", digits)
    }


def _literal(text: str) -> str:
    return "".join(each if each.isalnum() else rf"\x{{{ord(each):x}}}" for each in text)


def _in_batches(patterns: dict[int, str]) -> list[dict[int, str]]:
    """A level that is too long by itself is left to the exact match."""
    batches: dict[int, dict[int, str]] = collections.defaultdict(dict)
    length = 0
    for code, pattern in patterns.items():
        if len(pattern) <= _MOST_CHARACTERS:
            length += len(pattern)
            batches[length // _MOST_CHARACTERS][code] = pattern
    return list(batches.values())


def _codes_matching(texts: Value, patterns: dict[int, str], margin: str = "") -> Value:
    """The code of the one pattern that each text matches, or NaN."""
    bits = []
    for bit in range(len(patterns).bit_length()):
        own = (each for number, each in enumerate(patterns.values(), 1) if number >> bit & 1)
        is_set = texts.apply("RegexFullMatch", pattern=f"{margin}(?:{'|'.join(own)}){margin}")
        bits.append(is_set.as_double() * 2**bit)
    return total(bits).as_index().look_up(np.array([np.nan, *patterns]))
