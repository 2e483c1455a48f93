"""Every tool, from the schema that the model is given."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from django.db import transaction

from agents.models import Agent
from agents.profile import profile_of
from mozi_site.apply import apply
from mozi_site.management.reference.markdown import codes, document, sentences, table
from tools.base import Tool

# Some tools exist only once there is something for them to work on.
_EVERYTHING = {
    "providers": [{"name": "lab", "preset": "ollama", "models": ["big"]}],
    "agents": [{"name": "mozi", "model": "lab/big"}],
    "bots": [{"name": "mozi", "agent": "mozi", "platform": "whatsapp"}],
    "boards": [{"name": "arm", "host": "arm.example.com", "password": "none", "groups": ["engineers"]}],
    "collections": [{"name": "manuals", "agents": ["mozi"], "everyone": True}],
}


def _kind(schema: Mapping[str, Any]) -> str:
    if "enum" in schema:
        return codes(schema["enum"])
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    return f"list of {_kind(schema['items'])}" if schema.get("items") else str(schema.get("type", "any"))


def _section(tool: Tool) -> Iterator[str]:
    risk = "Its risk depends on the call" if tool.assess else f"{tool.risk.capitalize()} risk"
    yield f"## {tool.name}"
    yield f"> {tool.description}"
    yield sentences(risk, tool.read_only and "Read-only", tool.everyday and "In every request")
    rows = []
    for name, schema in tool.parameters.get("properties", {}).items():
        default = f"`{json.dumps(schema['default'])}`" if "default" in schema else ""
        needed = name in tool.parameters.get("required", ())
        rows.append(
            (f"`{name}`", _kind(schema), "required" if needed else default, schema.get("description", ""))
        )
    yield table(["Argument", "Type", "Default", "Note"], rows)


@transaction.atomic
def page() -> str:
    apply(_EVERYTHING)
    tools = profile_of(Agent.objects.get(name="mozi").pk).tools.values()
    transaction.set_rollback(True)
    return document(
        "Tool reference",
        "Each tool, in the words that the model is given. One that is not in every request loads through "
        "`find_tools`. [Approvals](approvals.md) explains the risks. The `device_*` and `ros2_*` tools need a "
        "[board](boards.md#tools), whose stricter rules then apply; `knowledge_search` needs a "
        "[collection](knowledge.md), and `message` a [platform bot](bots.md).",
        *(block for tool in tools for block in _section(tool)),
    )
