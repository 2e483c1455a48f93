"""A bot's live state as the admin sees it, and the alert when it stays down."""

import logging
from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.conversations import current_conversation, post, private_conversation
from agents.errors import Refused
from agents.models import Person, Process
from agents.turns import lease
from bots import signals
from bots.models import WEBCHAT, Bot, Connection, Route
from tools.redaction import redact
from tools.text import storable

log = logging.getLogger(__name__)
Status = Connection.Status

ALERT_AFTER = timedelta(seconds=60)


def _ours(bot_id: int) -> QuerySet[Connection]:
    return Connection.objects.filter(bot=bot_id, process=lease.PROCESS_ID)


@transaction.atomic
def online(bot_id: int) -> None:
    _ours(bot_id).update(status=Status.ONLINE, instructions="", qr="", down_since=None)
    if _ours(bot_id).filter(alerted=True).update(alerted=False):
        name = Bot.objects.get(pk=bot_id).name
        _tell_admins(bot_id, lambda: _("The bot %s is connected again.") % name)


def waiting(bot_id: int, text: str, qr: str) -> None:
    _ours(bot_id).update(status=Status.WAITING, instructions=text, qr=qr)


def note_error(bot_id: int, error: str) -> None:
    _ours(bot_id).update(error=redact(storable(error))[:1000], error_at=timezone.now())


@transaction.atomic
def down(bot_id: int, error: str) -> None:
    note_error(bot_id, error)
    since = Coalesce("down_since", Value(timezone.now()))
    _ours(bot_id).update(status=Status.DOWN, instructions="", qr="", down_since=since)


@transaction.atomic
def alert(bot_id: int) -> None:
    if _ours(bot_id).filter(alerted=False, down_since__isnull=False).update(alerted=True):
        connection = Connection.objects.select_related("bot").get(bot=bot_id)
        facts = {"bot": connection.bot.name, "error": connection.error}
        log.error("The bot %(bot)s is down: %(error)s", facts)
        _tell_admins(
            bot_id, lambda: _("The bot %(bot)s is down, and keeps trying to connect. %(error)s") % facts
        )


def _tell_admins(bot_id: int, text: Callable[[], str]) -> None:
    """Where each admin last talked in private, unless that is through this very bot: then in WebChat."""
    webchat = Bot.objects.filter(platform=WEBCHAT, enabled=True).order_by("pk").first()
    for admin in Person.objects.filter(is_superuser=True, is_active=True):
        conversation = private_conversation(admin.pk)
        if webchat and (
            not conversation or Route.objects.filter(chat=conversation.chat_id, bot=bot_id).exists()
        ):
            chat = Route.open(webchat, str(admin.pk))
            chat.members.add(admin)
            conversation = current_conversation(webchat.agent_id, admin.pk, chat)
        if conversation:
            with admin.speaking():
                post(conversation.pk, text())


def current(bot: Bot) -> Connection:
    """The bot's connection. What a dead process wrote about it no longer holds."""
    connection = Connection.objects.filter(bot=bot).first() or Connection(bot=bot)
    if not (connection.process and Process.alive().filter(pk=connection.process).exists()):
        connection.status, connection.instructions, connection.qr = Status.OFF, "", ""
    return connection


@transaction.atomic
def request_action(bot: Bot, action: str, value: str = "") -> None:
    """Ask the bot's adapter, in whichever process has it, to carry out one of its platform's actions."""
    if not (bot.declared and any(declared.name == action for declared in bot.declared.actions)):
        raise Refused(_("This platform has no such action."))
    if current(bot).status == Status.OFF:
        raise Refused(_("The bot is not running. Enable it, and start Mozi without --web-only."), 409)
    Connection.objects.filter(bot=bot).update(action=[action, storable(value)[:200]])
    signals.wake_connectors()
