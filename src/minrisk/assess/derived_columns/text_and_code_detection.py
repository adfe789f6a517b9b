"""Tells free text from levels and identifiers, and codes from amounts. The target has no say."""

import re

import numpy as np

from minrisk.core.typing import Array
from minrisk.tables.schema import NUMBER, Table

_KEY_NAME = re.compile(r"(^|[\W_])(?i:id|key|uuid)\W*$|[a-z]I[Dd]$")
_CODE_SYSTEM = (
    "zip|(zip|post|postal|area|pin)code|postal|plz|postleitzahl|fips|geoid|tract|"
    "naics|sic|icd|cpt|drg|mcc|sku|upc|ean"
)
_ALWAYS_CODED = (
    "store|shop|branch|dept|department|region|district|county|product|category|site|clinic|station"
)
#: Alone, these may be amounts, such as years of school or stays in hospital.
_CODED_IF_NUMBERED = "item|school|hospital|route|account|customer|user|vendor|supplier|state"
_CODE_NAME = re.compile(
    rf"(.* )?({_CODE_SYSTEM}|code|id|key)"
    rf"|({_CODE_SYSTEM}) (cd|code prefix|prefix|state|county)"
    rf"|{_ALWAYS_CODED}"
    rf"|({_ALWAYS_CODED}|{_CODED_IF_NUMBERED}) ?(no|nr|nbr|num|number|id|code|cd)"
)
#: Such as "lines of code" and "income zip", which are amounts, and "date id", which is a time.
_NOT_A_CODE = re.compile(
    r"\b(n|num|number|count|total|sum|mean|avg|average|median|min|max|lines|distance|dist) "
    r"|\b(per|by|in|since|year|quarter|month|week|day|date|time|period)\b"
    rf"|\b(income|price|sales|revenue|rent|population|pop|density|rate) ({_CODE_SYSTEM})"
)
_DIAGNOSIS = re.compile(r"\b(icd|diag|diagnosis)\b")
_LEAST_CODES, _LEAST_ROWS_A_CODE = 3, 2

_WORD = re.compile(r"\S*[^\W\d_]{2}\S*")
_LEAST_TEXTS, _MOST_TEXTS_READ, _MOST_CHARACTERS_READ = 20, 500, 200
#: Words a text, on average. Names have fewer than a phrase, and labels fewer than a sentence.
_PHRASE, _SENTENCE = 2.5, 8
_MOST_LONG_LABELS, _ROWS_A_LABEL, _NEARLY_ALL = 100, 10, 0.8


def is_key_name(name: str) -> bool:
    return _KEY_NAME.search(name) is not None


def words_of(name: str) -> str:
    """In lower case and set apart by spaces, however the name joins them."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


def is_code(table: Table, j: int) -> bool:
    """Whole numbers that repeat, under a name such as `zip` or `store_id`; or diagnoses.

    The values alone cannot tell: a county's population repeats and jumps about as its code does.
    """
    if table.schema.kinds[j] != NUMBER:
        return False
    words = words_of(table.schema.name(j))
    if not _CODE_NAME.fullmatch(words) or _NOT_A_CODE.search(words):
        return False
    values = _present(table.matrix[:, j])
    distinct = np.unique(values)
    repeats = _LEAST_CODES <= len(distinct) <= len(values) / _LEAST_ROWS_A_CODE
    return repeats and (not (distinct % 1).any() or _DIAGNOSIS.search(words) is not None)


def is_free_text(table: Table, j: int) -> bool:
    """Phrases that seldom repeat, or very many different sentences."""
    schema = table.schema
    texts = schema.levels.get(j, ())
    if len(texts) < _LEAST_TEXTS or j in schema.ordered or is_key_name(schema.name(j)):
        return False
    sample = texts[:: 1 + len(texts) // _MOST_TEXTS_READ]
    n_words = np.mean([len(_WORD.findall(text[:_MOST_CHARACTERS_READ])) for text in sample])
    if n_words < _PHRASE:
        return False
    codes = _present(table.matrix[:, j]).astype(np.intp)
    # A few stock answers, such as "no comment", may fill most of the rows.
    n_said_once = np.count_nonzero(np.bincount(codes) == 1)
    if 2 * len(texts) >= len(codes) or n_said_once >= max(_LEAST_TEXTS, _NEARLY_ALL * len(texts)):
        return True
    are_many = len(texts) > max(_MOST_LONG_LABELS, len(codes) / _ROWS_A_LABEL)
    return bool(n_words >= _SENTENCE) and are_many


def _present(values: Array) -> Array:
    return values[~np.isnan(values)]
