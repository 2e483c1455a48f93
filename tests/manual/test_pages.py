"""What the manual names exists, and its generated pages are current."""

import re
from urllib.parse import unquote

import pytest
from django.urls import resolve

from agents.slash.registry import registered
from mozi_site.api import api
from mozi_site.management import reference
from mozi_site.management.reference.pages import PAGES as GENERATED
from tests.manual.examples import PAGES, anchors, inline
from tests.support.process import ROOT


def spans(pattern):
    found = [
        (page, re.match(pattern, span.content)) for page in PAGES for span in inline(page, "code_inline")
    ]
    assert any(match for _page, match in found)
    return [(page, *match.groups()) for page, match in found if match]


def links(page):
    for token in inline(page, "link_open") + inline(page, "image"):
        if not re.match(r"https?:", address := token.attrs.get("href") or token.attrs["src"]):
            path, _, anchor = unquote(address).partition("#")
            yield str(((ROOT / page).parent / path).resolve().relative_to(ROOT)) if path else page, anchor


@pytest.mark.parametrize("name", GENERATED)
def test_a_generated_page_is_current(db, name):
    assert (ROOT / name).read_text() == GENERATED[name](), reference.__doc__


def test_links_resolve():
    broken = [
        (page, target, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not (ROOT / target).exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_a_readme_lists_every_page(readme):
    wanted = {page for page in PAGES if re.fullmatch(r"docs/[^/]+", page)}
    assert wanted - {target for target, _anchor in links(readme)} == set()


def test_source_files_exist():
    named = spans(
        r"((?:agents|boards|bots|memory|mozi_site|scheduling|tools|tests|static|templates)/[a-z_/.]+)$"
    )
    theirs = "docs/importing.md"
    assert [(page, path) for page, path in named if page != theirs and not (ROOT / path).exists()] == []


def test_routes_exist():
    def shape(path):
        return re.sub(r"\{\w+\}", "{}", path)

    operations = {shape(path): methods for path, methods in api.get_openapi_schema()["paths"].items()}
    for page, method, path in spans(r"(GET|POST|PATCH|DELETE) (/[\w/{}]+)"):
        if path.startswith("/api/"):
            assert method.lower() in operations.get(shape(path), ()), (page, method, path)
        else:
            resolve(path)


def test_slash_commands_exist():
    terminal = {"attach", "doctor", "theme", "exit"}
    addresses = {"control", "v1", "responses", "messages", "embeddings", "sse", "retry", "metrics", "health"}
    folders = {"workspace", "space", "tmp", "usr", "etc", "run", "data", "proc"}
    known = {*registered(), *terminal, *addresses, *folders}
    named = spans(r"/([a-z][\w-]*)(?: |$)")
    assert [(page, name) for page, name in named if page != "docs/migrating.md" and name not in known] == []
