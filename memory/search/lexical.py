"""BM25 over the full-text index, with context from neighbouring entries. Its work is bounded at any size."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from django.db import connection

from memory.search import dates, fulltext
from tools import words

QUERY_CHARACTERS = 2000
MAX_TERMS = 48
POSTINGS = 3000  # ids read for a query, shared among its words; single characters get a quarter as many
CANDIDATES = 50
K1, B = 1.2, 0.4
CHARACTER_WEIGHT = 0.4  # one Chinese character says less than a word
BORROWED = {-2: 0.4, -1: 0.6, 1: 0.4, 2: 0.2}  # how much a word counts when it is this many entries away
LABEL_BOOST = 1.5


class Match(Enum):
    """Which rows may be given."""

    NEARBY = auto()  # also those beside a match
    DIRECT = auto()  # only those that hold a telling term of the query
    WORDS = auto()  # and a few stray Chinese characters are not enough


class Row(NamedTuple):
    id: int
    shelf: str
    position: int
    run: int
    label: str
    tokens: str


def rank(table: str, shelves: Sequence[str], query: str, limit: int, match: Match) -> list[int]:
    """Ids, best first."""
    query = query[:QUERY_CHARACTERS]
    wanted = words.telling_terms(query)
    if not wanted and match is Match.NEARBY:
        wanted = list(dict.fromkeys(words.terms(query)))
    wanted = [*sorted(wanted, key=words.is_character)[:MAX_TERMS], *dates.named_in(query)]
    if not wanted or not shelves:
        return []
    weights, candidates = _candidates(table, shelves, wanted, max(limit, CANDIDATES))
    least = sum(map(words.is_character, wanted)) / 2 if match is Match.WORDS else 0

    def qualifies(held: Collection[str]) -> bool:
        return match is Match.NEARBY or len(held) >= max(least, 1) or not all(map(words.is_character, held))

    scores = _scores(_with_neighbours(table, candidates), weights, qualifies) if candidates else {}
    return heapq.nlargest(limit, scores, key=lambda pk: (scores[pk], pk))


def _candidates(
    table: str, shelves: Sequence[str], wanted: Sequence[str], count: int
) -> tuple[dict[str, float], list[int]]:
    """The weight of each term that occurs, and the rows that hold the most weight."""
    tokens = {term: [fulltext.token(shelf, term) for shelf in shelves] for term in wanted}
    holders, cut_short = _holders(table, tokens)
    if not holders:
        return {}, []
    counts = {term: cut_short.get(term, len(ids)) for term, ids in holders.items()}
    size = max(_size(table, shelves), *counts.values())
    weights = {term: _weight(term, count, size, term in cut_short) for term, count in counts.items()}
    heaviest = sorted(holders, key=lambda term: (-weights[term], term))
    telling = [term for term in heaviest if not words.is_character(term)] or heaviest
    if common := [term for term in telling if term in cut_short][:4]:
        # Their lists are incomplete, so ask where they meet each other and the rarest term.
        rarest = [term for term in telling if term not in cut_short][:1]
        meetings = [[term, *rarest] for term in common if rarest]
        if len(common) > 1:
            meetings += [common, [*common, *rarest]] if rarest else [common]
        met = fulltext.matches(table, [[tokens[term] for term in terms] for terms in meetings], count)
        for terms, ids in zip(meetings, met, strict=True):
            for term in terms:
                holders[term].update(ids)
    held: dict[int, float] = defaultdict(float)
    for term, weight in weights.items():
        for pk in holders[term]:
            held[pk] += weight
    return weights, [pk for _weight, pk in heapq.nlargest(count, zip(held.values(), held, strict=True))]


def _holders(table: str, tokens: Mapping[str, list[str]]) -> tuple[dict[str, set[int]], dict[str, int]]:
    """Rows that hold each term, and the length at which the lists of the common ones were cut short."""
    holders: dict[str, set[int]] = {}
    cut_short: dict[str, int] = {}
    for characters, group in groupby(tokens, words.is_character):
        terms = list(group)
        each = max(POSTINGS // max(len(terms), 3) // (4 if characters else 1), POSTINGS // 40)
        # A pair's rows hold both of its characters. That spares asking for the commonest ones, of which
        # PostgreSQL would go through every row, whatever the limit.
        pairs = [pair for pair in holders if len(pair) == 2] if characters else []
        for term in terms:
            holders[term] = {pk for pair in pairs if term in pair for pk in holders[pair]}
        asked = [term for term in terms if len(holders[term]) < each]
        for term, ids in zip(asked, fulltext.matches(table, [[tokens[t]] for t in asked], each), strict=True):
            holders[term].update(ids)
        cut_short |= {term: each for term in terms if len(holders[term]) >= each}
    return {term: ids for term, ids in holders.items() if ids}, cut_short


def _weight(term: str, holders: int, size: int, cut_short: bool) -> float:
    if cut_short:
        holders = round(math.sqrt(holders * size))  # somewhere between what was read and all
    rarity = math.log(1 + (size - holders + 0.5) / (holders + 0.5))
    return rarity * (CHARACTER_WEIGHT if words.is_character(term) else 1)


def _size(table: str, shelves: Sequence[str]) -> int:
    """About how many rows there are. Counting them would take longer than the search."""
    span = f"SELECT (SELECT MAX(position) FROM {table} WHERE shelf = %s) + 1"
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join([span] * len(shelves)), shelves)
        return sum(length or 0 for (length,) in cursor.fetchall())


def _with_neighbours(table: str, ids: Sequence[int]) -> list[Row]:
    # Joined on equal positions: given a range or a list, PostgreSQL scans the whole table.
    distances = ", ".join(f"({distance})" for distance in (0, *BORROWED))
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {', '.join(f'near.{name}' for name in Row._fields)} FROM {table} hit "
            f"CROSS JOIN (VALUES {distances}) distance CROSS JOIN {table} near "
            f"WHERE hit.id IN ({','.join(map(str, ids))}) AND near.shelf = hit.shelf "
            "AND near.position = hit.position + distance.column1 AND near.run = hit.run"
        )
        return list(map(Row._make, dict.fromkeys(cursor.fetchall())))


def _scores(
    rows: Sequence[Row], weights: Mapping[str, float], qualifies: Callable[[Collection[str]], bool]
) -> dict[int, float]:
    """A word that a row lacks is borrowed, at a discount, from the nearby row that has most of it."""
    held = [row.tokens.split() for row in rows]
    typical = sum(map(len, held)) / (len(rows) or 1) or 1
    wanted = {fulltext.token(shelf, term): term for shelf in {row.shelf for row in rows} for term in weights}
    own: dict[tuple[str, int, int], dict[str, float]] = defaultdict(dict)
    for row, tokens in zip(rows, held, strict=True):
        damping = K1 * (1 - B + B * len(tokens) / typical)
        for token in sorted(wanted.keys() & tokens):
            term, count = wanted[token], tokens.count(token)
            own[row.shelf, row.run, row.position][term] = weights[term] * count / (count + damping)
    scores = {}
    for row in rows:
        best = dict(own.get((row.shelf, row.run, row.position), ()))
        if not qualifies(best):
            continue
        for distance, share in BORROWED.items():
            for term, value in own.get((row.shelf, row.run, row.position + distance), {}).items():
                if share * value > best.get(term, 0):
                    best[term] = share * value
        if best:
            scores[row.id] = sum(best.values()) * (LABEL_BOOST if row.label in weights else 1)
    return scores
