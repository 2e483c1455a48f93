"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from tests.support.process import ROOT

PAGES = {
    str(path.relative_to(ROOT)): MarkdownIt("commonmark").enable("table").parse(path.read_text())
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}


@dataclass(frozen=True)
class Example:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def examples(language=None, page=None):
    found = [
        Example(name, token.map[0] + 1, token.info, token.content)
        for name, tokens in PAGES.items()
        for token in tokens
        if token.type == "fence" and language in (None, token.info) and page in (None, name)
    ]
    assert found
    return found


def inline(page, kind):
    return [child for token in PAGES[page] for child in token.children or () if child.type == kind]


def anchors(page):
    tokens = PAGES[page]
    titles = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
