"""MCP servers in the apply file. The admin's paste box and `mozi mcp add` take the same entries."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from agents.models import Agent, McpGrant
from tools.apply import Entry, Section, as_list, problem, related
from tools.mcp import blocks
from tools.models import McpServer


class McpServers(Section[McpServer]):
    name = "mcp_servers"
    model = McpServer
    order = 40
    fields = (
        "description",
        "enabled",
        "every_agent",
        "transport",
        "url",
        "query",
        "headers",
        "oauth_issuer",
        "oauth_client_id",
        "oauth_client_secret",
        "command",
        "args",
        "env",
        "cwd",
        "shared",
        "trust_read_only",
        "timeout",
    )
    extra = ("agents", "type")

    def assign(self, row: McpServer, entry: Entry) -> None:
        url, issuer = entry.get("url", row.url) or "", entry.get("oauth_issuer", row.oauth_issuer) or ""
        for secret in row.secrets_to_repeat(str(url), str(issuer), entry):
            raise problem(secret, _("The address has changed, so enter this again."))
        defaults: Entry = {"every_agent": "agents" not in entry} if "agents" in entry or not row.pk else {}
        if entry.keys() & {"url", "command", "type"}:
            defaults["transport"] = entry.get("type") or (row.transport if url == row.url != "" else None)
        if entry.get("url") and "command" not in entry:
            defaults["command"] = None
        super().assign(row, defaults | entry)

    def convert(self, field: Any, value: Any) -> Any:
        return super().convert(field, blocks.transport_named(value) if field.name == "transport" else value)

    def relate(self, row: McpServer, entry: Entry) -> None:
        if "agents" not in entry:
            return
        given = entry["agents"]
        chosen = (
            given.items() if isinstance(given, dict) else [(name, None) for name in as_list("agents", given)]
        )
        row.grants.all().delete()
        for name, patterns in chosen:
            if patterns == []:
                raise problem("agents", _("Name at least one tool, or leave the agent out."))
            grant = McpGrant(server=row, agent=related("agents", Agent, name))
            grant.tools = ", ".join(map(str, as_list("agents", patterns)))
            grant.full_clean()
            grant.save()

    def dump(self, row: McpServer, *, secrets: bool = False) -> Entry:
        grants = {str(g.agent): g.patterns or ["*"] for g in row.grants.order_by("agent__name")}
        return super().dump(row, secrets=secrets) | (
            {"agents": grants} if grants or not row.every_agent else {}
        )


@transaction.atomic
def add_servers(entries: Sequence[Entry], agents: Sequence[str], *, stdio: bool) -> list[McpServer]:
    """Add all of them or none. With no agents named, every agent gets them."""
    section, added = McpServers(), []
    for entry in map(dict, entries):
        try:
            tools = entry.pop("tools", None) or None
            if agents or tools not in (None, ["*"]):
                entry["agents"] = dict.fromkeys(agents or Agent.objects.values_list("name", flat=True), tools)
            if (server := section.find(entry)).pk:
                raise ValidationError(_("A server of this name exists already."))
            if not stdio and any(map(entry.get, ("command", "args", "env", "cwd"))):
                raise ValidationError(_("Only a superuser can add a server that runs on this machine."))
            section.apply(server, entry)
        except ValidationError as error:
            causes = getattr(error, "message_dict", {"": error.messages})
            place = str(entry.get("name"))
            raise ValidationError(
                [f"{' › '.join(filter(None, (place, f)))}: {' '.join(texts)}" for f, texts in causes.items()]
            ) from None
        added.append(server)
    return added
