from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from agents.models.people import validate_time_zone
from mozi_site import installation
from mozi_site.importing import sources
from mozi_site.importing.reading import Unusable
from mozi_site.importing.report import Report
from mozi_site.importing.run import run
from mozi_site.management.base import BaseCommand, all_or_nothing
from mozi_site.wizard.questions import Questions


class Command(BaseCommand):
    help = "Import from OpenMozi, nanobot, nanobot-ts or octobot: a dry run first, then all of it or none."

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
        with all_or_nothing(Unusable):
            try:
                self._import(**options)
            except EOFError:
                raise Unusable(_("Nobody answered. In a script, add --yes and --owner USERNAME.")) from None

    def _import(self, *, path: str, dry_run: bool, yes: bool, owner: str | None, **options: Any) -> None:
        validate_time_zone(zone := options["time_zone"] or settings.TIME_ZONE)
        found = sources.read(Path(path).expanduser().absolute(), ZoneInfo(zone))
        assigned = dict(given.rpartition("=")[::2] for given in options["assign"] or ())
        installation.migrate()
        attempt = partial(run, found, options["agent"] or found.system, assigned=assigned)
        if options["json"]:
            dry_run = dry_run or not yes
            report = attempt(owner or "", dry_run=dry_run)
            self.write_json({"dry_run": dry_run, **vars(report)})
            return
        if dry_run or not yes:
            report = attempt(owner or "", dry_run=True)
            self._show(
                _("A dry run of the import from %(system)s. Nothing has been changed.")
                % {"system": found.system},
                report,
            )
            if dry_run or not report.added:
                return
            ask = Questions(self.stdout.write, unattended=False)
            if found.needs_owner and not owner:
                ask.say("")
                ask.say(
                    _(
                        "The source does not say whose its memories, jobs, and web and terminal conversations are."
                    )
                )
                ask.say(_("They may come from several people, and one person will be able to read them all."))
                owner = ask.text(_("Who owns them? Username"))
            if not ask.confirm(_("Import?")):
                raise Unusable(_("The import was declined."))
        self._show(
            _("Imported from %(system)s.") % {"system": found.system}, attempt(owner or "", dry_run=False)
        )

    def _show(self, title: str, report: Report) -> None:
        self.stdout.write(f"{title}\n{report.text()}")
