from typing import Any

from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from agents.models import Conversation
from bots.terminal import folder, sessions
from mozi_site import installation
from mozi_site.management.base import BaseCommand, count


class Command(BaseCommand):
    help = "List your conversations, newest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--user", default="", help="whose; by default the only admin's")
        parser.add_argument(
            "-n", "--limit", type=count, default=20, metavar="N", help="how many; 20 by default"
        )
        parser.add_argument("--json", action="store_true", help="print JSON")

    def handle(self, *, user: str, limit: int, **options: Any) -> None:
        installation.migrate()
        person = sessions.operator(user)
        own = person.conversations.filter(
            kind=Conversation.Kind.CHAT, length__gt=0, chat__route__isnull=False
        )
        found = [
            {
                "id": each.pk,
                "session": each.state.get(sessions.NAME),
                "title": each.title,
                "bot": each.chat.route.bot.name,
                "platform": "terminal" if folder.STATE in each.state else each.chat.route.bot.platform,
                "folder": each.state.get(folder.STATE, {}).get("folder"),
                "messages": each.length,
                "updated_at": each.updated_at.astimezone(person.zone),
            }
            for each in own.select_related("chat__route__bot").order_by("-updated_at")[:limit]
            if each.chat
        ]
        if options["json"]:
            self.write_json(found)
        elif found:
            self.write_table(
                [_("Last message"), _("Session"), _("Messages"), _("Where"), _("Title")],
                [_cells(each) for each in found],
            )
        else:
            self.stdout.write(_("There are no conversations yet."))


def _cells(each: dict[str, Any]) -> list[object]:
    where = each["folder"] or each["platform"]
    return [f"{each['updated_at']:%Y-%m-%d %H:%M}", each["session"], each["messages"], where, each["title"]]
