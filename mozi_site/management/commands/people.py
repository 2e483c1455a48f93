from typing import Any

from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.models import Person
from bots.signin import invitations, roster, sheet
from mozi_site.address import public_address
from mozi_site.installation import migrate
from mozi_site.management.base import BaseCommand, all_or_nothing, read_input


class Command(BaseCommand):
    help = "Add people from a CSV file or a workbook, or invite one by link."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add or update the people in a file: all of them, or none")
        add.add_argument("file", help="a path, or - for standard input")
        add.add_argument("--dry-run", action="store_true", help="show what would change")
        add.add_argument("--invite", action="store_true", help="print an invitation link for each new person")
        add.add_argument("--json", action="store_true", help="print JSON")
        invite = verbs.add_parser("invite", help="print a link that lets a new or existing person in")
        invite.add_argument("username", help="whom it lets in")

    def handle(self, *, verb: str, **options: Any) -> None:
        with all_or_nothing():
            self._add(options) if verb == "add" else self._invite(options["username"])

    def _invite(self, username: str) -> None:
        migrate()
        (path,) = invitations.invite(None, username).values()
        self.stdout.write(public_address() + path)

    def _add(self, options: dict[str, Any]) -> None:
        read = roster.read(read_input(options["file"], sheet.MAX_BYTES))
        migrate()
        paths: dict[Person, str] = {}
        if not options["dry_run"]:
            plan, paths = roster.carry_out(read.rows, None, invite=options["invite"])
        elif (plan := roster.Plan(read.rows, None)).problems:
            raise Refused("\n".join(plan.problems))
        address = public_address()
        links = {person.username: address + path for person, path in paths.items()}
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
            self.write_json({"people": people, "ignored": read.ignored})
            return
        for person in people:
            self.stdout.write(
                "  ".join(filter(None, (person | {"joins": ", ".join(person["joins"])}).values()))
            )
        if read.ignored:
            self.stdout.write(_("Columns that are not used: %(names)s") % {"names": ", ".join(read.ignored)})
        self.stdout.write(plan.summary)
        if options["dry_run"]:
            self.stdout.write(_("This was a dry run: nothing was changed."))
