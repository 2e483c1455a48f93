"""HTML as a reader sees it."""

import re
from typing import Any

lazy import lxml.html
lazy import markdownify

_UNSEEN = (
    "//head | //script | //style | //svg | //template | //img[not($pictures) or starts-with(@src, 'data:')]"
)


def parse(html: str) -> Any:
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True)
    # The added paragraph is for an empty page, which lxml refuses.
    return lxml.html.document_fromstring(html.encode(errors="replace") + b"<p>", parser)


def visible(page: Any, *, pictures: bool) -> str:
    """Take all that is not shown out of a parsed page, and give the rest as HTML."""
    for unseen in page.xpath(_UNSEEN, pictures=pictures):
        unseen.drop_tree()
    return str(lxml.html.tostring(page, encoding="unicode"))


def markdown(html: str) -> str:
    text = markdownify.markdownify(
        html, heading_style="ATX", table_infer_header=True, escape_underscores=False, escape_asterisks=False
    )
    return re.sub(r"\n\s*\n", "\n\n", text).strip()
