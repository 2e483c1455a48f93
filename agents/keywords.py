"""Searching a few thousand named things, such as tools or skills, by their descriptions."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Protocol

from tools import words

QUERY_CHARACTERS = 500


class Named(Protocol):
    @property
    def name(self) -> str: ...


_terms = lru_cache(maxsize=8192)(words.key_terms)


def search[N: Named](things: Iterable[N], query: str, description: Callable[[N], str]) -> list[N]:
    """Best first. A rare word counts for more than a common one, and a name for more than a description."""
    query = query[:QUERY_CHARACTERS]
    wanted, spelt_out = words.key_terms(query), set(re.findall(r"[\w.-]+", query))
    matched = [(thing, wanted & _terms(f"{thing.name} {description(thing)}")) for thing in things]
    spread = Counter(term for _thing, terms in matched for term in terms)

    def score(match: tuple[N, frozenset[str]]) -> tuple[bool, float]:
        thing, terms = match
        in_name = words.key_terms(thing.name)
        weights = (
            (3 if term in in_name else 1) * math.log(1 + len(matched) / spread[term]) for term in terms
        )
        return thing.name in spelt_out, math.fsum(weights)

    found = (match for match in matched if match[1] or match[0].name in spelt_out)
    return [thing for thing, _matched in sorted(found, key=score, reverse=True)]
