"""The layouts in which OpenMozi and nanobot keep conversations."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from mozi_site.importing import transcripts
from mozi_site.importing.found import Found, Session, plain_key
from mozi_site.importing.reading import Unusable, document_of, lines_of, moment_of
from tools.text import storable

_INDEX = "sessions.json"
_HOUSEKEEPING = ("cron", "dream", "heartbeat")
Record = dict[str, Any]


def read(found: Found, folder: Path) -> None:
    index: Record = {}
    with found.left.of(_("conversations › their titles")):
        index = document_of(folder / _INDEX) if (folder / _INDEX).is_file() else {}
    listed = {
        str(entry.get("sessionId")): {"sessionKey": key, **entry}
        for key, entry in index.items()
        if isinstance(entry, dict)
    }
    for path in sorted(folder.glob("*.json*")) + sorted(folder.glob("*/*.jsonl")):
        if path.name != _INDEX and path.suffix in (".json", ".jsonl") and path.is_file():
            name = str(path.relative_to(folder))
            with found.left.of(f"conversations › {name}"):
                _read_file(found, path, name, listed.get(path.stem, {}))


def _read_file(found: Found, path: Path, name: str, listed: Record) -> None:
    header, messages, omitted = _whole(path) if path.suffix == ".json" else _lines(path)
    header = listed | header
    named = path.parent if path.parent.suffix == ".jsonl" else path
    key = storable(str(header.get("key") or header.get("sessionKey") or _key_in(named.stem)))
    if key.partition(":")[0] in _HOUSEKEEPING:
        raise Unusable(_("It is the record of a job's runs."))
    started = header.get("created_at") or header.get("timestamp") or header.get("lastUpdate")
    start = moment_of(started, found.zone) or datetime.fromtimestamp(path.stat().st_mtime, UTC)
    said, lost = transcripts.convert(messages, start, found.zone)
    if omitted := {what: count for what, count in (omitted | lost).items() if count}:
        counts = ", ".join(f"{what}: {count}" for what, count in omitted.items())
        found.left.append(f"conversations › {name}: {counts}.")
    metadata = header.get("metadata")
    title = header.get("label") or (metadata.get("title") if isinstance(metadata, dict) else "") or key
    summary = storable(str(header.get("summary") or ""))
    if said or summary:
        # Not the whole path: a newer nanobot moves and renames the file.
        identity = "" if "_type" in header else path.name
        found.sessions.append(Session(key, storable(identity), said, storable(str(title))[:200], summary))


def _key_in(stem: str) -> str:
    with suppress(ValueError):
        decoded = base64.urlsafe_b64decode(f"{stem}===").decode()
        if re.match(r"[a-z]+:", decoded):
            return decoded
    return plain_key(stem).replace("_", ":", 1)


def _whole(path: Path) -> tuple[Record, list[Any], dict[str, int]]:
    document = document_of(path)
    if not isinstance(messages := document.get("messages"), list):
        raise Unusable(_("It holds no messages."))
    return document, messages, {}


def _lines(path: Path) -> tuple[Record, list[Any], dict[str, int]]:
    lines, damaged = lines_of(path)
    header = next((x for x in lines if x.get("_type") == "metadata" or x.get("type") == "session"), {})
    omitted = {_("lines that cannot be read"): damaged}
    if not (tree := {str(line.get("id")): line for line in lines if "parentId" in line}):
        return header, [line for line in lines if line is not header and "_type" not in line], omitted
    branch = [entry for entry in _ancestry(tree) if isinstance(entry.get("message"), dict)]
    omitted[_("messages on abandoned branches")] = sum("message" in entry for entry in tree.values())
    return header, [{"timestamp": e.get("timestamp"), **e["message"]} for e in reversed(branch)], omitted


def _ancestry(tree: dict[str, Record]) -> Iterator[Record]:
    """Takes out of the tree its last entry and all that led to it."""
    entry: Record | None = tree.popitem()[1]
    while entry:
        yield entry
        parent = entry["parentId"]
        # A parent whose line is damaged is bridged by the line before it.
        entry = None if parent is None or not tree else tree.pop(str(parent), None) or tree.popitem()[1]
