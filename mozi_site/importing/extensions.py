"""MCP servers and skills."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from agents.skills import folders, manifest
from agents.skills.bundles import Bundle
from mozi_site.importing.found import Found
from mozi_site.importing.reading import Settings, Unusable
from tools.mcp import blocks

_KEYS = (
    *("description", "command", "args", "env", "cwd", "url", "headers", "type", "transport"),
    *("toolTimeout", "enabledTools", "enabled", "active", "disabled"),
)


def read_servers(found: Found, block: Settings, key: str) -> None:
    """`key` holds an object of servers by name or, in nanobot-ts, a list of them."""
    enabled = block.flag("enabled", True)
    if block.has_part(key):
        listed = block.part(key)
        servers = [(name, listed.part(name)) for name in listed.names()]
    else:
        servers = [_flattened(server) for server in block.take(key) or () if isinstance(server, dict)]
    for name, server in servers:
        with found.left.of(f"mcp_servers › {name}"):
            # nanobot writes every key, also those of the other transport.
            given = {key: value for key in _KEYS if (value := server.take(key)) not in (None, {})}
            [entry] = blocks.read(json.dumps({"mcpServers": {name: given}}))
            if not enabled or entry.get("command"):
                entry["enabled"] = False  # a superuser decides what runs on this machine
            found.servers.append(entry)


def _flattened(server: dict[str, Any]) -> tuple[str, Settings]:
    details = server.get(str(server.get("type")))
    return str(server.get("name")), Settings(server | (details if isinstance(details, dict) else {}))


def read_skills(found: Found, roots: Iterable[Path]) -> None:
    """A later folder's skill replaces an earlier one of its name."""
    for root in roots:
        for skill in folders.Scan(root, found.system, follows_links=True).skills:
            with found.left.of(f"skills › {skill.name}"):
                found.skills[skill.key] = bundle = _bundle(skill)
                found.left += [
                    _("skills › %(name)s: the link %(path)s.") % {"name": skill.name, "path": path}
                    for path in bundle.skipped
                ]


def _bundle(skill: folders.Found) -> Bundle:
    if not skill.root or (skill.manifest.problem and not skill.manifest.body):
        raise Unusable(skill.manifest.problem)
    try:
        files, links = folders.files_of(skill.root, skill.path)
    except OSError as error:
        raise Unusable(error.strerror) from None
    own = next(filter(manifest.is_manifest, files))
    return Bundle(skill.manifest, files[own], {path: files[path] for path in files if path != own}, links)
