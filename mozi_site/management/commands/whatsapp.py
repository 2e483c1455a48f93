import time
from collections.abc import Iterator
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.utils import timezone
from django.utils.translation import gettext as _
lazy import segno

from bots.connector import status
from bots.models import Bot, Connection
from mozi_site.management.base import BaseCommand

Status = Connection.Status
START_SECONDS = 15
FOLLOW_SECONDS = 240


class Command(BaseCommand):
    help = "Link a WhatsApp bot to a phone, show its status, or log it out. The server must be running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["link", "status", "logout"])
        parser.add_argument("bot", help="the bot's name")
        parser.add_argument(
            "--phone", default="", help="link by pairing code: the number, with its country code"
        )

    def handle(self, *args: Any, action: str, bot: str, phone: str, **options: Any) -> None:
        if not (found := Bot.objects.filter(platform="whatsapp", name=bot).first()):
            raise CommandError(_("There is no WhatsApp bot named %s.") % bot)
        if action == "status":
            connection = status.current(found)
            detail = connection.error if connection.status == Status.DOWN else connection.instructions
            self.stdout.write(f"{connection.get_status_display()}. {detail}".strip())
            return
        # A bot that has just been added takes a moment to start.
        before = next(
            (c for c in _watch(found, START_SECONDS) if c.status not in (Status.OFF, Status.CONNECTING)), None
        )
        if action == "link" and before and before.status == Status.ONLINE:
            raise CommandError(_("A phone is already linked. Log out first."))
        asked_at = timezone.now()
        status.request_action(found, "pair" if action == "link" and phone else action, phone)
        idle = shown = (before.instructions, before.qr) if before else ("", "")
        for connection in _watch(found, FOLLOW_SECONDS):
            if action == "logout":
                if connection.status == Status.WAITING and not connection.action:
                    self.stdout.write(_("Logged out."))
                    return
            elif connection.status == Status.ONLINE:
                self.stdout.write(_("Linked."))
                return
            elif connection.error_at and connection.error_at > asked_at:
                raise CommandError(connection.error)
            elif (now := (connection.instructions, connection.qr)) != shown:
                if now == idle:
                    break
                self._show(*(shown := now))
        raise CommandError(_("It was not finished in time. Try again."))

    def _show(self, instructions: str, qr: str) -> None:
        self.stdout.write(instructions)
        if qr:
            segno.make_qr(qr).terminal(self.stdout._out, compact=True)
        self.stdout.flush()


def _watch(bot: Bot, seconds: float) -> Iterator[Connection]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield status.current(bot)
        time.sleep(0.1)
