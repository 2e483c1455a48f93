import os
import sys
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import CommandError, CommandParser

from agents.mcp.apply import add_servers
from mozi_site.installation import migrate
from mozi_site.management.base import BaseCommand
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
                raise CommandError(f"There is no MCP server named {options['name']}.")
            self.stdout.write(f"Removed {options['name']}.")
        elif verb == "add":
            self._show(self._add(**options), check=True)
        else:
            self._show(list(McpServer.objects.order_by("name")), check=options["check"])

    def _add(self, *, file: str | None, agent: list[str], tool: list[str], **options: Any) -> list[McpServer]:
        common = {"shared": options["shared"]} | ({"tools": tool} if tool else {})
        try:
            entries = blocks.read(_text(file)) if file else [self._entry(**options)]
            return add_servers([entry | common for entry in entries], agent, stdio=True)
        except ValidationError as error:
            raise CommandError("\n".join(error.messages)) from None
        except (OSError, DocumentError) as error:
            raise CommandError(error) from None

    def _entry(self, *, words: list[str], header: list[str], env: list[str], **options: Any) -> Entry:
        if len(words := words + getattr(self, "program", [])) < 2:
            raise CommandError(f"Usage: {_EXAMPLES}")
        name, target, *args = words
        entry = {"name": name, "transport": options["transport"]}
        if "://" in target and not args:
            return entry | {"url": target, "headers": _pairs(header, ":")}
        # The server starts in a folder of its own, where a relative path would name nothing.
        program = [os.path.abspath(w) if os.path.isfile(w) else w for w in args]
        command = os.path.abspath(target) if os.sep in target else target
        return entry | {"command": command, "args": program, "env": _pairs(env, "=")}

    def _show(self, servers: list[McpServer], *, check: bool) -> None:
        for server in servers:
            if check and server.enabled:
                server = runtime.wait_for(service.check(server))
            state = server.get_status_display() if server.enabled else "Switched off"
            named = ", ".join(str(grant.agent) for grant in server.grants.all())
            self.stdout.write(f"{server} ({server.transport}): {state}")
            self.stdout.write(f"  agents: {'every agent' if server.every_agent else named or 'none'}")
            self.stdout.write(f"  tools: {', '.join(tool['name'] for tool in server.tools) or 'none'}")
            if server.problem:
                self.stdout.write("  problem: " + server.problem.replace("\n", "\n    "))
        if not servers:
            self.stdout.write("There are no MCP servers.")
        runtime.wait_for(service.close())


def _text(file: str) -> str:
    with sys.stdin.buffer if file == "-" else open(file, "rb") as source:
        return decode(source.read(4 * blocks.MAX_CHARACTERS + 8))


def _pairs(texts: list[str], mark: str) -> dict[str, str]:
    if not all(mark in text for text in texts):
        raise CommandError(f"Write a name, then {mark} and the value.")
    return {name.strip(): value for name, _mark, value in (text.partition(mark) for text in texts)}
