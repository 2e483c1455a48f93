from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.utils.translation import gettext as _

from agents.wires.connections import close_clients
from bots.terminal.text import status_line
from mozi_site.doctor.examination import examine
from mozi_site.management.base import BaseCommand
from tools import runtime
from tools.mcp import service


class Command(BaseCommand):
    help = (
        "Check the whole installation, and name each fix. It really calls each provider (one short request), "
        "bot, MCP server and board. It exits with 1 if anything failed; a warning is not a failure."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print JSON")

    def handle(self, **options: Any) -> None:
        found = examine()
        runtime.wait_for(close_clients())
        runtime.wait_for(service.close())
        failed = sum(status.level == "failed" for status in found)
        if options["json"]:
            self.write_json({"ok": not failed, "checks": [asdict(status) for status in found]})
        else:
            styles = {"ok": str, "warning": self.style.WARNING, "failed": self.style.ERROR}
            for status in found:
                self.stdout.write(styles[status.level](status_line(status)))  # type: ignore[operator]
        if failed:
            self.stdout.flush()
            raise CommandError(_("Failed checks: %(count)d.") % {"count": failed})
