from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.utils.translation import gettext as _

from agents.gate import audit
from agents.models import Person, Token
from mozi_site.installation import migrate
from mozi_site.management.base import BaseCommand


class Command(BaseCommand):
    help = "Print a new API token for a person. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", help="whose rights it has")
        parser.add_argument("--name", default="", help="what the token is for")

    def handle(self, *, username: str, name: str, **options: Any) -> None:
        migrate()
        person = Person.objects.filter(username=username, is_active=True).first()
        if person is None:
            raise CommandError(_("There is no active person named %(username)s.") % {"username": username})
        audit.record("applied", None, "mozi token", changes=[f"tokens › {person.username}: created"])
        self.stdout.write(Token(person=person, name=name[:100]).issue())
