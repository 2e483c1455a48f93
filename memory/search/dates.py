"""Dates as search terms, so that "in May 2026" or 5月 prefers what was stored then."""

import re
from datetime import date

from tools.words import fold

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?\b"
_ENGLISH = re.compile(rf"\b(?:{_DAY} (?:of )?)?({'|'.join(_MONTHS)})\b(?: {_DAY})?(?:,? (\d{{4}}))?")
_CHINESE = re.compile(r"(?:(\d{4}) ?年 ?)?(\d{1,2}) ?月(?: ?(\d{1,2}) ?[日号])?")
_ISO = re.compile(r"\b(\d{4})[-/](\d{1,2})(?:[-/](\d{1,2}))?\b")


def _terms(year: int | str, month: int | str, day: int | str) -> list[str]:
    in_month = f"_{year}m{int(month)}"
    return [in_month, f"_m{int(month)}d{int(day)}"] if day else [in_month]


def terms_of(day: date) -> list[str]:
    return [*_terms(day.year, day.month, day.day), *_terms("", day.month, "")]


def named_in(query: str) -> list[str]:
    text = fold(query)
    found = _CHINESE.findall(text) + _ISO.findall(text)
    for before, month, after, year in _ENGLISH.findall(text):
        if month != "may" or before or after or year or "in may" in text:
            found.append((year, _MONTHS.index(month) + 1, before or after))
    return [term for named in found[:4] for term in _terms(*named)]
