"""The admin's pages of a real server, without a browser."""

import html
import re

import httpx2

from tests.support.factories import PASSWORD

ADMIN = {"username": "boss", "superuser": True, "password": PASSWORD}  # for an apply file's people


def admin_pages(installation, path, *, rows=False):
    """The page at this path or, with `rows`, the page of each row that it lists."""
    with httpx2.Client(base_url=installation.url, timeout=30, verify=False) as http:
        form = {"username": ADMIN["username"], "password": PASSWORD}
        http.post("/login", data=form | {"csrfmiddlewaretoken": http.get("/login").cookies["csrftoken"]})
        page = http.get(path).raise_for_status().text
        links = dict.fromkeys(re.findall(r'href="(/admin/[\w/]+/change/)', page))
        pages = [http.get(link).raise_for_status().text for link in links] if rows else [page]
    return list(map(html.unescape, pages))
