"""Markdown, parsed once into blocks in the style that a platform can show."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

lazy from markdown_it import MarkdownIt
lazy from markdown_it.token import Token


@dataclass(frozen=True)
class Style:
    markdown: bool = True
    code: bool = True  # fenced blocks
    tables: bool = True  # without them, each row becomes a line that names its columns


MARKDOWN = Style()
PLAIN = Style(markdown=False, code=False, tables=False)

# What platforms turn into a mention, or into a picture that the reader's device would fetch.
_ACTIVE_TAG = re.compile(r"<(?=\s*(?:(?:at|person|img)\b[^<>]{0,500}=|@|qqbot-))", re.IGNORECASE)
_EVERYONE = re.compile(
    r"(?<![A-Za-z0-9])@(?=(?:_?all|everyone)(?![A-Za-z0-9])|所有人|全体成员)", re.IGNORECASE
)
_IMAGE = re.compile(r"!(?=\[[^\[\]]*\]\()")
_JOINER = "\u200b"


@dataclass(frozen=True)
class Block:
    kind: Literal["text", "code", "table"]
    text: str = ""
    language: str = ""
    rows: Sequence[Sequence[str]] = ()  # the first is the header

    @property
    def written(self) -> str:
        if self.kind == "code":
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", self.text))])
            return f"{fence}{self.language}\n{self.text}\n{fence}"
        if self.kind == "table":
            rows = [self.rows[0], ["---"] * len(self.rows[0]), *self.rows[1:]]
            return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in rows)
        return self.text


def written(blocks: Sequence[Block]) -> str:
    return "\n\n".join(block.written for block in blocks)


@functools.cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def parse(markdown: str, style: Style) -> list[Block]:
    markdown = markdown.replace("\r\n", "\n").replace("\r", "\n")
    # Only plain text needs what is inside a paragraph, and reading that is most of the work.
    tokens: list[Token] = []
    if style.markdown:
        _parser().block.parse(markdown, _parser(), {}, tokens)
    else:
        tokens = _parser().parse(markdown)
    blocks = _from_source(markdown.split("\n"), tokens, style) if style.markdown else _as_plain(tokens)
    return [_defused(block) for block in blocks if block.rows or block.text.strip()]


def _defused(block: Block) -> Block:
    def defuse(text: str) -> str:
        text = _ACTIVE_TAG.sub(f"<{_JOINER}", text)
        return text if block.kind == "code" else _EVERYONE.sub(f"@{_JOINER}", text)

    return replace(
        block, text=defuse(block.text), rows=[[defuse(cell) for cell in row] for row in block.rows]
    )


def _without_images(markdown: str, has_references: bool) -> str:
    """A remote picture becomes a link: loading it would tell its host what the address holds."""
    if has_references or "](" in markdown:
        return _IMAGE.sub("", markdown).replace("![", f"!{_JOINER}[")
    return markdown


def _from_source(lines: list[str], tokens: Sequence[Token], style: Style) -> Iterator[Block]:
    done = 0
    linked = functools.partial(_without_images, has_references=any("]:" in line for line in lines))

    def text_until(end: int) -> Iterator[Block]:
        nonlocal done
        text, done = "\n".join(lines[done:end]), end
        yield Block("text", linked(text.strip()))

    for index, token in enumerate(tokens):
        if token.map and token.type in ("fence", "code_block", "table_open"):
            yield from text_until(token.map[0])
            done = token.map[1]
            if token.type == "table_open":
                rows = [[linked(c.content) for c in row] for row in _cells(tokens, index)]
                yield Block("table", rows=rows) if style.tables else _listed(rows, "- ")
            elif style.code:
                yield Block(
                    "code",
                    token.content.removesuffix("\n"),
                    "".join(token.info.split()[:1])[:30].replace("`", ""),
                )
            else:
                yield Block("text", linked(token.content.removesuffix("\n")))
        elif token.map and token.level == 0 and token.map[0] >= done:
            yield from text_until(token.map[0])
    yield from text_until(len(lines))


def _cells(tokens: Sequence[Token], start: int) -> list[list[Token]]:
    rows: list[list[Token]] = []
    while (token := tokens[start]).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(token)
        start += 1
    return rows


def _listed(rows: Sequence[Sequence[str]], bullet: str) -> Block:
    header, *body = rows
    lines = [
        bullet
        + " | ".join(f"{name}: {cell}" if name else cell for name, cell in zip(header, row, strict=True))
        for row in body
    ]
    return Block("text", "\n".join(lines or [" | ".join(header)]))


def _as_plain(tokens: Sequence[Token]) -> Iterator[Block]:
    lines: list[str] = []
    marker, depth, in_table = "", 0, False
    for index, token in enumerate(tokens):
        if token.type == "list_item_open":
            marker = "  " * depth + (f"{token.info}. " if token.info else "• ")
            depth += 1
        elif token.type == "list_item_close":
            depth -= 1
        elif token.type in ("table_open", "table_close"):
            if in_table := token.type == "table_open":
                lines.append(_listed([[_words(c) for c in row] for row in _cells(tokens, index)], "• ").text)
        elif token.type in ("fence", "code_block"):
            lines.append(token.content.removesuffix("\n"))
        elif token.type == "inline" and not in_table:
            lines.append((marker or "  " * depth) + _words(token))
            marker = ""
        if token.level == 0 and token.nesting <= 0:
            yield Block("text", "\n".join(lines))
            lines = []


def _words(inline: Token) -> str:
    words: list[str] = []
    address = ""
    for token in inline.children or ():
        if token.type == "link_open":
            address = str(token.attrs["href"])
        elif token.type == "link_close":
            words.append("" if words and words[-1] == address else f" ({address})")
        elif token.type == "image":
            words.append(f"{token.content} ({token.attrs['src']})")
        elif token.type in ("strong_open", "strong_close") and token.markup == "__":
            words.append("__")  # far more often a name such as __init__ than emphasis
        else:
            words.append("\n" if token.type.endswith("break") else token.content)
    return "".join(words)
