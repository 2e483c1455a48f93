import json
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from agents.models.people import validate_time_zone
from mozi_site import installation
from mozi_site.apply_file import BadFile
from mozi_site.importing import sources
from mozi_site.importing.reading import Unusable
from mozi_site.importing.report import Report
from mozi_site.importing.run import run
from tools.secrets import WrongKey

_OWNERLESS = (
    "The source does not say whose its memories, its jobs, and its web and terminal conversations are.\n"
    "They may come from several people, and one person will be able to read them all."
)


class Command(BaseCommand):
    help = "Import from OpenMozi, nanobot, nanobot-ts or octobot: a dry run first, then all of it or none."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "path", help="such as ~/.mozi or ~/.nanobot, or a configuration file; it is only read"
        )
        parser.add_argument("--dry-run", action="store_true", help="only show what would happen")
        parser.add_argument("--yes", "-y", action="store_true", help="ask nothing")
        parser.add_argument(
            "--owner",
            metavar="USERNAME",
            help="who gets the memories, jobs, and web and terminal conversations",
        )
        parser.add_argument(
            "--assign",
            action="append",
            metavar="KEY=USERNAME",
            help="who gets one platform conversation, such as feishu:ou_123=li; may be repeated",
        )
        parser.add_argument(
            "--agent", metavar="NAME", help="the agent to fill; by default the program's name"
        )
        parser.add_argument(
            "--time-zone", metavar="ZONE", help="of the machine that it ran on, if not this one's"
        )
        parser.add_argument("--json", action="store_true", help="print the report as JSON; asks nothing")

    def handle(self, **options: Any) -> None:
        try:
            self._import(**options)
        except ValidationError as error:
            raise CommandError(f"{' '.join(error.messages)}\nNothing was changed.") from None
        except (Unusable, BadFile, WrongKey, OSError) as error:
            raise CommandError(f"{error}\nNothing was changed.") from None

    def _import(self, *, path: str, dry_run: bool, yes: bool, owner: str | None, **options: Any) -> None:
        validate_time_zone(zone := options["time_zone"] or settings.TIME_ZONE)
        found = sources.read(Path(path).expanduser().absolute(), ZoneInfo(zone))
        assigned = dict(given.rpartition("=")[::2] for given in options["assign"] or ())
        installation.migrate()
        attempt = partial(run, found, options["agent"] or found.system, assigned=assigned)
        if options["json"]:
            dry_run = dry_run or not yes
            report = attempt(owner or "", dry_run=dry_run)
            self.stdout.write(json.dumps({"dry_run": dry_run, **vars(report)}, ensure_ascii=False))
            return
        if dry_run or not yes:
            report = attempt(owner or "", dry_run=True)
            self._show(f"A dry run of the import from {found.system}. Nothing has been changed.", report)
            if dry_run or not report.added:
                return
            if found.needs_owner and not owner:
                owner = self._ask(f"\n{_OWNERLESS}\nWho owns them? Username: ")
            if self._ask("Import? [y/N] ").lower() not in ("y", "yes"):
                raise Unusable("The import was declined.")
        self._show(f"Imported from {found.system}.", attempt(owner or "", dry_run=False))

    def _show(self, title: str, report: Report) -> None:
        self.stdout.write(f"{title}\n{report.text()}")

    def _ask(self, question: str) -> str:
        try:
            return input(question).strip()
        except EOFError:
            raise Unusable("Nobody answered. In a script, add --yes and --owner USERNAME.") from None
