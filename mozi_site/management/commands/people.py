import json
import os
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from agents.errors import Refused
from agents.models import Person
from bots.signin import invitations, roster, sheet
from mozi_site.installation import migrate


def _address(path: str) -> str:
    return (settings.PUBLIC_URL or f"http://127.0.0.1:{os.environ.get('PORT') or 3000}") + path


class Command(BaseCommand):
    help = "Add people from a CSV file or a workbook, or invite one by link."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add or update the people in a file: all of them, or none")
        add.add_argument("file", help="a path, or - for standard input")
        add.add_argument("--dry-run", action="store_true", help="show what would change")
        add.add_argument("--invite", action="store_true", help="print an invitation link for each new person")
        add.add_argument("--json", action="store_true")
        invite = verbs.add_parser("invite", help="print a link that lets a new or existing person in")
        invite.add_argument("username")

    def handle(self, *, verb: str, **options: Any) -> None:
        try:
            self._add(options) if verb == "add" else self._invite(options["username"])
        except (OSError, Refused) as error:
            raise CommandError(f"{error}\nNothing was changed.") from None

    def _invite(self, username: str) -> None:
        migrate()
        (path,) = invitations.invite(None, username).values()
        self.stdout.write(_address(path))

    def _add(self, options: dict[str, Any]) -> None:
        with sys.stdin.buffer if options["file"] == "-" else open(options["file"], "rb") as source:
            read = roster.read(source.read(sheet.MAX_BYTES + 1))
        migrate()
        paths: dict[Person, str] = {}
        if not options["dry_run"]:
            plan, paths = roster.carry_out(read.rows, None, invite=options["invite"])
        elif (plan := roster.Plan(read.rows, None)).problems:
            raise Refused("\n".join(plan.problems))
        links = {person.username: _address(path) for person, path in paths.items()}
        people = [
            {
                "outcome": line.outcome,
                **{name: getattr(line.person, name) for name in ("username", *roster.FIELDS)},
                "joins": [group.name for group in line.groups],
                "link": links.get(line.person.username, ""),
            }
            for line in plan.lines
        ]
        if options["json"]:
            self.stdout.write(json.dumps({"people": people, "ignored": read.ignored}, ensure_ascii=False))
            return
        for person in people:
            self.stdout.write(
                "  ".join(filter(None, (person | {"joins": ", ".join(person["joins"])}).values()))
            )
        if read.ignored:
            self.stdout.write(f"Columns that are not used: {', '.join(read.ignored)}")
        self.stdout.write(
            plan.summary + (" This was a dry run: nothing was changed." if options["dry_run"] else "")
        )
