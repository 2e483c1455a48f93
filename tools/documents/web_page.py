"""What a URL returned, as a page of Markdown. It belongs in a child process, like every parser."""

lazy import trafilatura
lazy from bs4 import UnicodeDammit

from tools.documents import markup, reader
from tools.documents.errors import DocumentError
from tools.documents.text import page_of

MIN_ARTICLE_CHARACTERS = 500


def read_page(body: bytes, content_type: str, charset: str | None, url: str, offset: int, column: int) -> str:
    if reader.is_document(body) or not (
        "html" in content_type or body[:100].lstrip().lower().startswith(b"<!doctype html")
    ):
        return page_of(reader.as_text(body), offset, column=column)
    # Servers name Latin-1 by default, whatever the page says of itself.
    named = [charset] if charset and charset.lower() != "iso-8859-1" else []
    html = UnicodeDammit(body, is_html=True, user_encodings=named).unicode_markup or ""
    try:
        text = readable(html, url)
    except RecursionError:
        raise DocumentError("The page is nested too deeply to read. Try the browser") from None
    return page_of(
        text or "The page has no text. It may need JavaScript: try the browser.", offset, column=column
    )


def readable(html: str, url: str) -> str:
    """A page's title and article, without its menus; all of it, if it has no article."""
    page = markup.parse(html)
    page.make_links_absolute(url, handle_failures="discard")
    title = " ".join((page.findtext(".//title") or "").split())
    cleaned = markup.visible(page, pictures=True)
    text = trafilatura.extract(cleaned, url, output_format="markdown", include_links=True, fast=True) or ""
    if len(text) < MIN_ARTICLE_CHARACTERS:
        text = markup.markdown(cleaned)
    return f"{title}\n\n{text}".strip()
