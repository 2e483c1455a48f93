"""Searching ClawHub, the public registry of skills, and downloading from it."""

import asyncio
import posixpath
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

import orjson
from django.conf import settings
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.skills import bundles
from tools.net.client import Fetched, fetch
from tools.net.guard import NetworkError
from tools.text import storable

SECONDS = 60
_REFERENCE = re.compile(r"(?:@?(\w[\w.-]*)/)?(\w[\w.-]*)(?:@([\w.+-]+))?")


@dataclass(frozen=True)
class Result:
    reference: str  # owner/slug
    version: str
    summary: str


async def _download(url: str) -> Fetched:
    at_home = urlsplit(url)[:2] == urlsplit(settings.CLAWHUB_URL)[:2]
    try:
        answer = await fetch(url, max_bytes=bundles.MAX_ARCHIVE_BYTES, seconds=SECONDS, trusted=at_home)
    except NetworkError as error:
        raise Refused(f"ClawHub: {error}", 502) from None
    if answer.status == 200:
        return answer
    known = {
        404: _("ClawHub has no such skill."),
        409: _("Several people publish a skill of that name. Write it as owner/name."),
        410: _("That skill has been deleted from ClawHub."),
        429: _("ClawHub is limiting the rate of requests. Wait a minute, then retry."),
    }
    said = _text(answer.body[:200].decode(errors="replace"))
    raise Refused(known.get(answer.status) or f"ClawHub: HTTP {answer.status} {said}", 502)


async def _get(route: str, **query: str | None) -> Fetched:
    if not settings.CLAWHUB_URL:
        raise Refused(_("ClawHub is switched off on this server."), 403)
    return await _download(
        f"{settings.CLAWHUB_URL}/{route}?{urlencode({k: v for k, v in query.items() if v})}"
    )


def _object(answer: Fetched) -> dict[str, Any]:
    try:
        if isinstance(body := orjson.loads(answer.body), dict):
            return body
    except orjson.JSONDecodeError:
        pass
    raise Refused(_("ClawHub's answer could not be read."), 502)


def _text(value: Any) -> str:
    return " ".join(storable(str(value or "")).split())[:300]


async def search(query: str) -> list[Result]:
    found = _object(await _get("search", q=storable(query)[:200], limit="15", nonSuspiciousOnly="true"))
    return [
        Result(
            "/".join(filter(None, (_text(row.get("ownerHandle")), _text(row.get("slug"))))),
            _text(row.get("version")),
            _text(row.get("summary")),
        )
        for row in found.get("results") or ()
    ]


async def download(reference: str) -> bundles.Bundle:
    """`slug`, `owner/slug` or `owner/slug@version`. A skill that ClawHub has flagged is refused."""
    if not (match := _REFERENCE.fullmatch(reference.strip())):
        raise Refused(_("Write a ClawHub skill as name, owner/name or owner/name@version."))
    owner, slug, version = match.groups()
    moderation = _object(await _get(f"skills/{slug}", ownerHandle=owner)).get("moderation") or {}
    if moderation.get("isMalwareBlocked") or moderation.get("isSuspicious"):
        raise Refused(_("ClawHub has flagged this skill as suspicious, so it was not installed."), 403)
    answer, under = await _get("download", slug=slug, version=version, ownerHandle=owner), None
    if answer.body.lstrip().startswith(b"{"):  # it is kept on GitHub
        handoff = _object(answer)
        answer, under = (
            await _download(str(handoff.get("archiveUrl"))),
            posixpath.normpath("/" + str(handoff.get("path") or "")).strip("/"),
        )
    found = await asyncio.to_thread(bundles.unpack, answer.body, slug, under)
    return found[0]
