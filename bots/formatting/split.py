"""Packs blocks into messages without breaking a character, a code block or a table."""

import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from bots.formatting.blocks import Block

Weigh = Callable[[Block], int]
_BREAKS = (("\n",), ("。", "！", "？", "；", ". ", "! ", "? "), ("，", "、", " "))


def split(blocks: Sequence[Block], size: int, weigh: Weigh, tables: int) -> list[list[Block]]:
    messages: list[list[Block]] = []
    room = tables_left = 0
    for block in (piece for whole in blocks for piece in _pieces(whole, size, weigh)):
        weight, is_table = weigh(block), block.kind == "table"
        if weight > room or (is_table and not tables_left):
            messages.append([])
            room, tables_left = size, tables
        messages[-1].append(block)
        room, tables_left = room - weight, tables_left - is_table
    return messages


def _pieces(block: Block, size: int, weigh: Weigh) -> Iterator[Block]:
    """The block, or several of its kind if no message can hold it."""
    if weigh(block) <= size:
        yield block
    elif block.kind == "table":
        yield from _tables(block, size, weigh)
    else:
        start = 0
        while start < len(block.text):
            window = block.text[start : start + size + 1]
            most = _most(len(window), lambda n, text=window: weigh(replace(block, text=text[:n])) <= size)  # type: ignore[misc]
            end = most if most == len(window) else _cut(window, max(most, 1), block.kind == "code")
            if window[:end].strip():
                yield replace(block, text=window[:end].removesuffix("\n"))
            start += end


def _tables(table: Block, size: int, weigh: Weigh) -> Iterator[Block]:
    header, start = table.rows[0], 1
    if len(table.rows) == 1:
        yield from _pieces(Block("text", " | ".join(header)), size, weigh)
    while start < len(table.rows):

        def first(count: int, start: int = start) -> Block:
            return replace(table, rows=[header, *table.rows[start : start + count]])

        if count := _most(len(table.rows) - start, lambda n: weigh(first(n)) <= size):
            yield first(count)
        else:
            lines = [f"{name}: {cell}" for name, cell in zip(header, table.rows[start], strict=True)]
            yield from _pieces(Block("text", "\n".join(lines)), size, weigh)
        start += count or 1


def _most(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest count that fits. It gallops, so the work follows the answer and not the limit."""
    high = 1
    while high < limit and fits(high):
        high *= 2
    return bisect_right(range(1, min(high, limit) + 1), False, key=lambda count: not fits(count))


def _cut(text: str, most: int, is_code: bool) -> int:
    for marks in _BREAKS:
        earliest = 0 if is_code and marks == ("\n",) else most // 2
        found = [at + len(mark) for mark in marks if (at := text.rfind(mark, earliest, most)) >= 0]
        if found:
            return max(found)
    return next((end for end in range(most, max(most - 32, 0), -1) if not _joined(text, end)), most)


def _joined(text: str, at: int) -> bool:
    """Whether the two sides of this position are one character to a reader, as in an emoji or a flag."""
    after = text[at]
    flags = 0
    while flags <= at and "\U0001f1e6" <= text[at - flags] <= "\U0001f1ff":
        flags += 1
    return (
        "\u200d" in (text[at - 1], after)
        or unicodedata.category(after).startswith("M")
        or "\U0001f3fb" <= after <= "\U0001f3ff"
        or (flags > 0 and flags % 2 == 0)
    )
