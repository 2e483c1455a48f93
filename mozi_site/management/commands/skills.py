import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.utils.translation import gettext as _

from agents.gate import audit
from agents.models import Agent
from agents.skills import bundles, clawhub, git, listing, store
from bots.terminal.text import harmless
from mozi_site.installation import migrate
from mozi_site.management.base import BaseCommand, read_input
from tools import runtime


class Command(BaseCommand):
    help = "List the shared skills, search ClawHub, or install or remove a skill."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "action", nargs="?", default="list", choices=["list", "search", "install", "remove"]
        )
        parser.add_argument(
            "subject",
            nargs="*",
            help="words to search for; a zip file, git URL or ClawHub's owner/name; a name",
        )
        parser.add_argument("--agent", help="list: judge eligibility for this agent alone")
        parser.add_argument("--json", action="store_true", help="list: print JSON")
        parser.add_argument("--replace", action="store_true", help="install: replace skills of the same name")

    def handle(self, *, action: str, subject: list[str], **options: Any) -> None:
        if action != "list" and not subject:
            raise CommandError(_("Say what to %(action)s.") % {"action": action})
        migrate()
        for line in getattr(self, f"_{action}")(" ".join(subject), options):
            self.stdout.write(harmless(line))

    def _list(self, words: str, options: dict[str, Any]) -> list[str]:
        agents = [agent for agent in Agent.objects.all() if options["agent"] in (None, agent.name)]
        if options["agent"] and not agents:
            raise CommandError(_("There is no agent named %(name)s.") % {"name": options["agent"]})
        skills = listing.current()
        reports = listing.reports(
            listing.search(skills.values(), words) if words else listing.by_name(skills), agents
        )
        if options["json"]:
            return [json.dumps([asdict(report) for report in reports], ensure_ascii=False, indent=2)]
        return [
            line
            for report in reports
            for line in (
                f"{report.name} ({report.origin}): {report.description[:160]}",
                *(f"  not eligible: {reason}" for reason in report.reasons),
                *(f"  warning: {warning}" for warning in report.warnings),
            )
        ]

    def _search(self, words: str, options: dict[str, Any]) -> list[str]:
        found = runtime.wait_for(clawhub.search(words))
        return [f"{each.reference} {each.version}: {each.summary}" for each in found] or [
            _("Nothing matched.")
        ]

    def _install(self, source: str, options: dict[str, Any]) -> list[str]:
        path = Path(source)
        if (source.lower().endswith((".zip", ".skill")) and ":" not in source) or path.is_file():
            found, source = (
                bundles.unpack(read_input(source, bundles.MAX_ARCHIVE_BYTES), path.stem),
                path.name,
            )
        elif path.is_dir() or ":" in source.removeprefix("clawhub:"):
            found, source = git.fetch(source), git.without_password(source)
        else:
            reference = source.removeprefix("clawhub:")
            found, source = [runtime.wait_for(clawhub.download(reference))], f"clawhub:{reference}"
        return store.install(found, source, None, replace=options["replace"])

    def _remove(self, name: str, options: dict[str, Any]) -> list[str]:
        if not (skill := store.named(name)):
            raise CommandError(
                _("No skill named %(name)s was installed. One in a folder goes with its folder.")
                % {"name": name}
            )
        audit.record("skill removed", None, skill.name)
        skill.delete()
        return [_("%(name)s: removed.") % {"name": skill.name}]
