"""Blocks as a Feishu message: plain text, or a schema 2.0 card with real tables."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from bots.formatting.blocks import Block, written
from bots.platforms.messages import Button, Outgoing

STREAMED = "answer"  # the element that a stream writes to
MAX_COLUMNS = 50
_MARKUP = re.compile(r"[*`~\[]|\b_|^\s*(?:[-+>#]|\d+\.)", re.MULTILINE)


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def weigh(block: Block) -> int:
    """Its bytes in the request, where the card is JSON inside a JSON string."""
    return len(dumps(dumps(_table(block) if _is_table(block) else _markdown(block.written))).encode())


def _is_table(block: Block) -> bool:
    return block.kind == "table" and len(block.rows) > 1 and len(block.rows[0]) <= MAX_COLUMNS


def _markdown(text: str) -> dict[str, Any]:
    return {"tag": "markdown", "content": text}


def _table(block: Block) -> dict[str, Any]:
    header, *rows = block.rows
    return {
        "tag": "table",
        "page_size": 10,
        "row_height": "auto",
        "columns": [
            {"name": f"c{n}", "display_name": name.strip("*`"), "data_type": "markdown"}
            for n, name in enumerate(header)
        ],
        "rows": [{f"c{n}": cell for n, cell in enumerate(row)} for row in rows],
    }


def _buttons(buttons: Sequence[Button]) -> dict[str, Any]:
    def button(number: int, one: Button) -> dict[str, Any]:
        return {
            "tag": "button",
            "type": "default" if number else "primary",
            "text": {"tag": "plain_text", "content": one.label},
            "behaviors": [{"type": "callback", "value": {"answer": one.value}}],
        }

    columns = [{"tag": "column", "width": "auto", "elements": [button(*pair)]} for pair in enumerate(buttons)]
    return {"tag": "column_set", "flex_mode": "flow", "columns": columns}


def summary(text: str) -> dict[str, str]:
    """What the chat list and notifications show."""
    return {"content": " ".join(re.sub(r"[*`#|<>]", "", text[:200]).split())[:60]}


def card(blocks: Sequence[Block], buttons: Sequence[Button] = ()) -> dict[str, Any]:
    elements: list[dict[str, Any]] = []
    for are_tables, group in groupby(blocks, _is_table):
        run = list(group)
        elements += map(_table, run) if are_tables else [_markdown(written(run))]
    config = {"update_multi": True, "width_mode": "fill", "summary": summary(blocks[0].written)}
    return {
        "schema": "2.0",
        "config": config,
        "body": {"elements": elements + ([_buttons(buttons)] if buttons else [])},
    }


def streaming_card(text: str) -> dict[str, Any]:
    return {
        "schema": "2.0",
        "config": {"update_multi": True, "width_mode": "fill", "streaming_mode": True},
        "body": {"elements": [_markdown(text) | {"element_id": STREAMED}]},
    }


def notice(text: str) -> dict[str, Any]:
    return {
        "schema": "2.0",
        "body": {"elements": [{"tag": "div", "text": {"tag": "plain_text", "content": text}}]},
    }


def body_of(message: Outgoing) -> tuple[str, dict[str, Any]]:
    """The message type and content. Text without markup needs no card."""
    has_markup = any(block.kind != "text" or _MARKUP.search(block.text) for block in message.blocks)
    if message.plain or not (has_markup or message.buttons):
        return "text", {"text": message.text}
    return "interactive", card(message.blocks, message.buttons)
