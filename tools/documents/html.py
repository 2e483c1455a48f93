"""HTML as Markdown. It belongs in a child process, like every parser."""

import re

MIN_ARTICLE_CHARACTERS = 500


def markdown(html: str) -> str:
    import markdownify

    text = markdownify.markdownify(
        html, heading_style="ATX", table_infer_header=True, escape_underscores=False, escape_asterisks=False
    )
    return re.sub(r"\n\s*\n", "\n\n", text).strip()


def readable(html: str, url: str) -> str:
    """A page's title and article, without its menus; all of it, if it has no article."""
    import lxml.html
    import trafilatura

    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True)
    page = lxml.html.document_fromstring(html.encode(errors="replace") + b"<p>", parser)
    page.make_links_absolute(url, handle_failures="discard")
    title = " ".join((page.findtext(".//title") or "").split())
    for unseen in page.xpath(
        "//head | //script | //style | //svg | //template | //img[starts-with(@src, 'data:')]"
    ):
        unseen.drop_tree()
    cleaned = lxml.html.tostring(page, encoding="unicode")
    text = trafilatura.extract(cleaned, url, output_format="markdown", include_links=True, fast=True) or ""
    if len(text) < MIN_ARTICLE_CHARACTERS:
        text = markdown(cleaned)
    return f"{title}\n\n{text}".strip()
