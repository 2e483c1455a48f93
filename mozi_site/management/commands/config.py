import sys
from getpass import getpass
from typing import Any

from django.core.management.base import CommandParser

from mozi_site import apply_file, apply_paths, installation
from mozi_site.management.base import BaseCommand

_NAME = "the apply file's names, joined by dots, such as agents.mozi.model"


class Command(BaseCommand):
    help = "Read or change one setting. A running Mozi follows without a restart."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        reading = verbs.add_parser("get", help="print a setting, an entry or a section, never a secret")
        reading.add_argument("name", nargs="?", default="", help=_NAME)
        reading.add_argument("--json", action="store_true", help="print JSON")
        writing = verbs.add_parser("set", help="change a setting of an entry that exists")
        writing.add_argument("name", help=_NAME)
        writing.add_argument(
            "value",
            nargs="?",
            help="text, [a, list], {a: map} or null; leave it out to type a secret unseen, or to pipe it in",
        )

    def handle(self, *, verb: str, name: str, **options: Any) -> None:
        installation.migrate()
        if verb == "set":
            if (value := options["value"]) is None:
                value = getpass(f"{name}: ") if sys.stdin.isatty() else sys.stdin.read().rstrip("\r\n")
            self.stdout.write("\n".join(apply_paths.change(name, value)))
            return
        found = apply_paths.plain(apply_paths.read(name))
        if options["json"] or found is None or isinstance(found, bool):
            self.write_json(found)
        else:
            self.stdout.write(apply_file.write(found) if isinstance(found, dict | list) else str(found))
