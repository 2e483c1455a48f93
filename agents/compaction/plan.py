"""Choosing what to trim, what to summarise and what to keep. It reads nothing and calls nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents import tokens
from agents.models import Role
from agents.turns.history import Row, View

TRIMMED_TOKENS = 150
MIN_SUMMARY_TOKENS, MAX_SUMMARY_TOKENS = 200, 3000

# Shares of the room. They leave much of it free, so that compaction is rare and prompt caches last.
_SUMMARY = 0.2
_RECENT = 0.25
_REQUEST_AND_LATEST_STEP = 0.55
_ENOUGH_WITHOUT_SUMMARY = 0.45
_TOTAL = 0.9


@dataclass(frozen=True)
class Plan:
    start: int  # the new context_start
    view: View
    folded: Sequence[Row]  # what the summary must now cover too


def summary_tokens(room: int) -> int:
    return min(max(int(room * _SUMMARY), MIN_SUMMARY_TOKENS), MAX_SUMMARY_TOKENS)


def make_plan(
    rows: Sequence[Row], view: View, start: int, summary_size: int, room: int, turn_id: int | None
) -> Plan:
    """Fit the history into `room` tokens. Between turns there is no `turn_id`, and no request to keep."""
    caps = dict(view.caps)

    def size(some: Sequence[Row]) -> int:
        return tokens.in_entries(row.cut_to(caps.get(row.position)) for row in some)

    def limit(some: Sequence[Row], cap: int) -> None:
        caps.update({row.position: cap for row in some if size([row]) > cap + 20})

    request = _request(rows, turn_id, room // 4) if turn_id else []
    pinned = {row.position for row in request}
    others = [row for row in rows if row.position not in pinned]
    latest_from = _latest_step(others, turn_id) if turn_id else len(others)
    older, latest = others[:latest_from], others[latest_from:]

    share = max(int(room * _REQUEST_AND_LATEST_STEP) - size(request), room // 10)
    limit(latest, max(tokens.fair_cap([size([row]) for row in latest], share), 40))
    untouched = _first_within([size([row]) for row in older], int(room * _RECENT / 2))
    limit([row for row in older[:untouched] if _is_tool_traffic(row)], TRIMMED_TOKENS)

    summary_cap = summary_tokens(room)
    free = int(room * _TOTAL) - size(request) - size(latest)
    if turn_id and summary_size + size(older) <= min(room * _ENOUGH_WITHOUT_SUMMARY, free):
        return Plan(start, View(view.kept, caps), [])

    first = _first_within([size([row]) for row in older], min(int(room * _RECENT), free - summary_cap))
    folded = older[: _boundary(older, first)]
    if not folded:
        return Plan(start, View(view.kept, caps), [])
    start = max(start, folded[-1].position)
    gone = {row.position for row in folded}
    kept = [row.position for row in rows if row.position <= start and row.position not in gone]
    caps = {position: cap for position, cap in caps.items() if position not in gone}
    return Plan(start, View(kept, caps), folded)


def _request(rows: Sequence[Row], turn_id: int, allowance: int) -> list[Row]:
    """What the turn was asked, whole. What came with it, or between, stays as far as the allowance goes."""
    own = [row for row in rows if row.turn_id == turn_id and row.entry.role == "user"]
    said = [row for row in own if row.role == Role.USER]
    wanted = {row.position: row for row in (*(said[:1] or own[:1]), *said[-1:])}
    # A retry has no message of its own.
    extras = said[::-1] or [row for row in rows if row.role == Role.USER][-1:]
    for row in (*extras, *own[::-1]):
        if row.position not in wanted and (size := tokens.in_entry(row.entry)) <= allowance:
            wanted[row.position], allowance = row, allowance - size
    return list(wanted.values())


def _latest_step(rows: Sequence[Row], turn_id: int) -> int:
    """Where the calls begin whose results the model has not seen yet."""
    for index in reversed(range(len(rows))):
        if rows[index].role == Role.ASSISTANT and any(
            p["type"] == "tool_call" for p in rows[index].entry.parts
        ):
            return index if rows[index].turn_id == turn_id else len(rows)
    return len(rows)


def _is_tool_traffic(row: Row) -> bool:
    return any(part["type"] in ("tool_call", "tool_result") for part in row.entry.parts)


def _first_within(sizes: Sequence[int], total: int) -> int:
    """The index from which the sizes add up to `total` at most."""
    index = len(sizes)
    while index and (total := total - sizes[index - 1]) >= 0:
        index -= 1
    return index


def _boundary(rows: Sequence[Row], first: int) -> int:
    """The start of a turn, or else of a step: never between a call and its result."""
    later = range(first, len(rows))
    for role in (Role.USER, Role.ASSISTANT):
        if (index := next((i for i in later if rows[i].role == role), None)) is not None:
            return index
    return len(rows)
