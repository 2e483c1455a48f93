import os
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.utils.translation import gettext as _

from agents.gate import audit
from agents.mcp.apply import add_servers
from bots.terminal.text import harmless
from mozi_site.installation import migrate
from mozi_site.management.base import BaseCommand, read_input, reporting
from tools import runtime
from tools.apply import Entry
from tools.documents.errors import DocumentError
from tools.documents.text import decode
from tools.mcp import blocks, service
from tools.models import McpServer

_EXAMPLES = """mozi mcp add [options] NAME URL
       mozi mcp add [options] NAME -- COMMAND [ARGUMENT ...]
       mozi mcp add [options] --file FILE"""


class Command(BaseCommand):
    help = "Add, list or remove MCP servers. A running Mozi follows without a restart."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add a server, and check it", usage=_EXAMPLES)
        add.add_argument("words", nargs="*", metavar="WORDS", help="a name, then a URL or a command")
        add.add_argument("--file", help="an mcpServers block: a path, or - for standard input")
        add.add_argument("--agent", action="append", default=[], help="who gets it; by default every agent")
        add.add_argument("--tool", action="append", default=[], help="only this tool, or these by pattern")
        add.add_argument(
            "--header", action="append", default=[], metavar="'NAME: VALUE'", help="sent to the URL"
        )
        add.add_argument(
            "--env", action="append", default=[], metavar="NAME=VALUE", help="given to the command"
        )
        add.add_argument("--transport", choices=McpServer.Transport.values)
        add.add_argument("--shared", action="store_true", help="one process or session for everyone")
        listing = verbs.add_parser("list", help="show each server's status and tools")
        listing.add_argument("--check", action="store_true", help="reach each server first")
        listing.add_argument("--json", action="store_true", help="print JSON")
        verbs.add_parser("remove", help="remove a server and its secrets").add_argument(
            "name", help="the server's name"
        )

    def run_from_argv(self, argv: list[str]) -> None:
        # What follows -- is the server's own, and argparse cannot take it once an option has come between.
        end = argv.index("--") if "--" in argv else len(argv)
        self.program = argv[end + 1 :]
        super().run_from_argv(argv[:end])

    def handle(self, *, verb: str, **options: Any) -> None:
        migrate()
        if verb == "remove":
            if not McpServer.objects.filter(name=options["name"]).delete()[0]:
                raise CommandError(_("There is no MCP server named %(name)s.") % {"name": options["name"]})
            audit.record("applied", None, "mozi mcp", changes=[f"mcp_servers › {options['name']}: removed"])
            self.stdout.write(_("%(name)s: removed.") % {"name": options["name"]})
        elif verb == "add":
            added = self._add(**options)
            audit.record(
                "applied", None, "mozi mcp", changes=[f"mcp_servers › {each}: created" for each in added]
            )
            self._show(added, check=True)
        else:
            self._show(
                list(McpServer.objects.order_by("name")), check=options["check"], as_json=options["json"]
            )

    def _add(self, *, file: str | None, agent: list[str], tool: list[str], **options: Any) -> list[McpServer]:
        common = {"shared": options["shared"]} | ({"tools": tool} if tool else {})
        with reporting(DocumentError):
            if file:
                entries = blocks.read(decode(read_input(file, 4 * blocks.MAX_CHARACTERS + 8)))
            else:
                entries = [self._entry(**options)]
            return add_servers([entry | common for entry in entries], agent, stdio=True)

    def _entry(self, *, words: list[str], header: list[str], env: list[str], **options: Any) -> Entry:
        if len(words := words + getattr(self, "program", [])) < 2:
            raise CommandError(_("Usage: %(examples)s") % {"examples": _EXAMPLES})
        name, target, *args = words
        entry = {"name": name, "transport": options["transport"]}
        if "://" in target and not args:
            return entry | {"url": target, "headers": _pairs(header, ":")}
        # The server starts in a folder of its own, where a relative path would name nothing.
        program = [os.path.abspath(w) if os.path.isfile(w) else w for w in args]
        command = os.path.abspath(target) if os.sep in target else target
        return entry | {"command": command, "args": program, "env": _pairs(env, "=")}

    def _show(self, servers: list[McpServer], *, check: bool, as_json: bool = False) -> None:
        servers = [
            runtime.wait_for(service.check(each)) if check and each.enabled else each for each in servers
        ]
        runtime.wait_for(service.close())
        if as_json:
            self.write_json([_facts(server) for server in servers])
        else:
            self.stdout.write(harmless("\n".join(map(_describe, servers))) or _("There are no MCP servers."))


def _facts(server: McpServer) -> dict[str, Any]:
    plain = ("name", "transport", "enabled", "status", "problem", "every_agent")
    return {name: getattr(server, name) for name in plain} | {
        "agents": [str(grant.agent) for grant in server.grants.all()],
        "tools": [tool["name"] for tool in server.tools],
    }


def _describe(server: McpServer) -> str:
    facts, state = _facts(server), server.get_status_display() if server.enabled else _("Switched off")
    lines = [
        f"{server} ({server.transport}): {state}",
        f"  agents: {'every agent' if server.every_agent else ', '.join(facts['agents']) or 'none'}",
        f"  tools: {', '.join(facts['tools']) or 'none'}",
    ]
    if server.problem:
        lines.append("  problem: " + server.problem.replace("\n", "\n    "))
    return "\n".join(lines)


def _pairs(texts: list[str], mark: str) -> dict[str, str]:
    if not all(mark in text for text in texts):
        raise CommandError(_("Write a name, then %(mark)s and the value.") % {"mark": mark})
    return {name.strip(): value for name, _mark, value in (text.partition(mark) for text in texts)}
