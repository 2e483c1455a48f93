"""Thinking and tool calls that a server left in the answer as <think> and <tool_call> markup."""

import re
from typing import Any

from agents.wires.jsontext import dumps, loads
from agents.wires.toolset import Toolset

OPEN, CLOSE = "<think>", "</think>"
_PARAMETER = re.compile(r"<parameter=([^<>]+)>(.*)|<arg_key>([^<>]+)</arg_key>\s*<arg_value>(.*)", re.DOTALL)


class ThinkSplitter:
    """Separates a leading <think> block as it streams. Later on, the tag is just text."""

    def __init__(self) -> None:
        self.inside = False
        self._finished = False
        self._opened = False
        self._held = ""

    def split(self, piece: str, *, last: bool) -> tuple[str, str]:
        """Gives (thinking, answer), holding back what may be the start of a tag."""
        if self._finished:
            return "", piece
        text, self._held, thinking = self._held + piece, "", ""
        if not self._opened:
            start = text.lstrip()
            if start.startswith(OPEN):
                self._opened = self.inside = True
                text = start.removeprefix(OPEN)
            elif OPEN.startswith(start) and not last:
                self._held = text
                return "", ""
        if self.inside:
            thinking, closed, text = text.partition(CLOSE)
            self.inside = not closed
            cut = thinking.rfind("<")
            if self.inside and not last and cut >= 0 and CLOSE.startswith(thinking[cut:]):
                thinking, self._held = thinking[:cut], thinking[cut:]
        if self._opened:
            text = text.lstrip()
        self._finished = bool(text)
        return thinking, text


def split_unopened_think(text: str) -> tuple[str, str]:
    """Some chat templates write the opening tag themselves, so that only the closing one arrives."""
    before, closed, after = text.partition(CLOSE)
    ends_a_line = not before or before.endswith("\n") or after.startswith("\n")
    if closed and ends_a_line and after.strip() and OPEN not in before and not _in_code(before):
        return before.strip(), after.lstrip()
    return "", text


def split_inline_calls(text: str, toolset: Toolset) -> tuple[str, list[tuple[str, str]]]:
    """Gives the answer and its (name, arguments) calls. Markup counts only if nothing but calls follows."""
    answer, *blocks = text.split("<tool_call>")
    calls = []
    for block in blocks:
        inner, _, rest = block.partition("</tool_call>")
        call = _inline_call(inner.strip(), toolset)
        if call is None or rest.strip() or _in_code(answer):
            return text, []
        calls.append(call)
    return (answer.rstrip(), calls) if calls else (text, [])


def _in_code(before: str) -> bool:
    return before.count("`") % 2 == 1


def _inline_call(markup: str, toolset: Toolset) -> tuple[str, str] | None:
    """Reads the JSON of Hermes, the <function=…> of Qwen and the <arg_key> of GLM."""
    if markup.startswith("{"):
        call = _json_or_text(markup)
        if not isinstance(call, dict) or toolset.parameters(str(call.get("name"))) is None:
            return None
        return call["name"], dumps(call.get("arguments", call.get("parameters"))).decode()
    named = re.match(r"(?:<function=)?([\w.-]+)", markup)
    schema = toolset.parameters(named[1]) if named else None
    if named is None or schema is None:
        return None
    arguments = {}
    for piece in re.split("</parameter>|</arg_value>", markup)[:-1]:
        if found := _PARAMETER.search(piece):
            name, value = (
                found[1] or found[3],
                (found[2] or found[4] or "").removeprefix("\n").removesuffix("\n"),
            )
            is_text = schema["properties"].get(name, {}).get("type", "string") == "string"
            arguments[name] = value if is_text else _json_or_text(value)
    return named[1], dumps(arguments).decode()


def _json_or_text(text: str) -> Any:
    try:
        return loads(text)
    except ValueError:
        return text
