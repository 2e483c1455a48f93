"""The `mcpServers` block that other programs' READMEs and settings use, read as entries of the apply file."""

import re
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.text import slugify
from django.utils.translation import gettext as _
lazy import json5

from tools.apply import Entry
from tools.models.mcp import VARIABLE

MAX_CHARACTERS = 100_000

_SAME = ("description", "command", "args", "env", "cwd", "url", "headers")
_OTHER_NAMES = {
    "serverUrl": "url",
    "httpUrl": "url",
    "baseUrl": "url",
    "type": "transport",
    "transport": "transport",
    "toolTimeout": "timeout",
    "enabled": "enabled",
    "active": "enabled",
    "isActive": "enabled",
    "enabledTools": "tools",
}


def transport_named(name: Any) -> Any:
    return "http" if re.sub(r"[-_ ]", "", str(name)).lower() == "streamablehttp" else name


def read(text: str) -> list[Entry]:
    """An entry's `tools`, if it has them, are the only ones that agents should get."""
    if len(text) > MAX_CHARACTERS:
        raise ValidationError(_("The block is longer than %(limit)d characters.") % {"limit": MAX_CHARACTERS})
    text = re.sub(r"\A```\w*|```\Z", "", text.strip("\ufeff \t\r\n")).strip()
    try:
        document = json5.loads(f"{{{text}\n}}" if text.startswith('"') else text, allow_duplicate_keys=False)
    except (ValueError, RecursionError) as error:
        raise ValidationError(_("This is not JSON: %(cause)s") % {"cause": error}) from None
    for wrapper in ("tools", "mcp", "mcpServers", "servers"):
        if isinstance(document, dict) and wrapper in document and not _is_server(document[wrapper]):
            document = document[wrapper]
    if not isinstance(document, dict) or not document:
        raise ValidationError(_('Expected {"mcpServers": {"name": {…}}}.'))
    return [_entry(name, server) for name, server in document.items()]


def _is_server(value: Any) -> bool:
    places = ("command", "url", "serverUrl", "httpUrl", "baseUrl")
    return isinstance(value, dict) and any(isinstance(value.get(key), str) for key in places)


def _entry(name: str, server: Any) -> Entry:
    if not _is_server(server):
        raise ValidationError(_("%(name)s has neither a command nor a url.") % {"name": name})
    entry: Entry = {"name": slugify(re.sub(r"[./@]", " ", name), allow_unicode=True)[-40:].strip("-")}
    entry |= {key: server[key] for key in _SAME if key in server}
    entry |= {ours: server[theirs] for theirs, ours in _OTHER_NAMES.items() if theirs in server}
    if server.get("disabled") is True or entry.get("tools") == []:
        entry["enabled"] = False
    # Mozi's own environment is not for whoever may paste a block to read.
    if variable := VARIABLE.search(str([entry.get(key) for key in ("url", "headers", "env")])):
        raise ValidationError(
            _("%(name)s: replace %(variable)s with its value.") % {"name": name, "variable": variable[0]}
        )
    return entry
