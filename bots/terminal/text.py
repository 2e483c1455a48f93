"""Text from a model or a tool, made harmless and short."""

import json
import re
from typing import Any

from tools.status import Status

_MARKS = {"ok": "✓", "warning": "!", "failed": "✗"}
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Controls become their pictures, and marks that reorder text a replacement, so that nothing is hidden either.
_VISIBLE = (
    {code: 0x2400 + code for code in range(32) if chr(code) not in "\n\t"}
    | dict.fromkeys([*range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD)
    | dict.fromkeys(range(0xD800, 0xE000), 0xFFFD)
)


def harmless(text: str) -> str:
    return text.replace("\r\n", "\n").translate(_VISIBLE)


def call_line(call: dict[str, Any]) -> str:
    arguments = call["arguments"]
    main = next((arguments[key] for key in ("command", "path", "url", "query") if key in arguments), None)
    detail = " ".join(str(main or json.dumps(arguments, ensure_ascii=False))[:400].split())
    return harmless(f"{call['name']} {detail if arguments else ''}".strip())


def result_lines(text: str, most: int) -> list[str]:
    lines = text.strip().split("\n")
    shown = [harmless(_COLOUR.sub("", line[:400]).rstrip("\r")) for line in lines[:most]]
    return [*shown, f"… +{len(lines) - most}"] if len(lines) > most else shown


def status_line(status: Status) -> str:
    page = f" → {status.link}" if status.link and status.level != "ok" else ""
    return harmless(f"{_MARKS[status.level]} {status.name}: {status.text}{page}".replace("\n", "\n    "))
