"""Markdown in WhatsApp's own marks."""

import re
from collections.abc import Sequence

from bots.formatting.blocks import Block

_MARKS = re.compile(
    r"(?P<code>`[^`\n]+`)"
    r"|^#{1,6} +(?P<heading>.+)$"
    r"|\*\*(?P<bold>[^*\s][^*\n]{0,500})\*\*"
    r"|(?<![\w*])\*(?P<italic>[^*\s][^*\n]{0,500})(?<!\s)\*(?![\w*])"
    r"|~~(?P<struck>[^~\n]{1,500})~~"
    r"|\[(?P<label>[^\[\]\n]{1,500})\]\((?P<url>[^()\s]{1,2000})\)",
    re.MULTILINE,
)


def _converted(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "heading" | "bold" as name:
            return f"*{found[name].replace('**', '')}*"
        case "italic":
            return f"_{found['italic']}_"
        case "struck":
            return f"~{found['struck']}~"
        case "url":
            return found["url"] if found["label"] == found["url"] else f"{found['label']} ({found['url']})"
    return found[0]


def render(blocks: Sequence[Block]) -> str:
    """Never longer than the Markdown."""
    return "\n\n".join(
        f"```\n{block.text}\n```" if block.kind == "code" else _MARKS.sub(_converted, block.text)
        for block in blocks
    )
