"""Runs a slash command at most once, and says so if its process died before it answered."""

import inspect
import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from agents import live
from agents.conversations import append, locked
from agents.errors import Refused
from agents.hooks import hooks
from agents.models import Message, PendingCommand, Process, Role
from agents.models.people import current_person
from agents.slash import registry
from agents.slash.registry import Invocation, Response
from agents.transcript import Part, context_part, text_part
from agents.turns import lease, lifecycle
from tools import rows
from tools.runtime import db
from tools.text import storable

log = logging.getLogger(__name__)

# For a command whose answer could not be stored, or that ran under plain Daphne, which holds no lease.
PATIENCE = timedelta(minutes=15)


@dataclass(frozen=True)
class Typed:
    message_id: int
    name: str
    call: Invocation


def begin(message: Message, name: str, call: Invocation) -> Typed:
    """In the transaction that stores the message."""
    here = Process.objects.filter(pk=lease.PROCESS_ID).values_list("pk", flat=True).first()
    PendingCommand.objects.create(message=message, process=here)
    return Typed(message.pk, name, call)


async def run(typed: Typed) -> None:
    call, ending = typed.call, "error"
    try:
        if not (command := registry.registered().get(typed.name)):
            raise Refused(_("There is no command /%s. Send /help for the list.") % typed.name)
        result = await (
            command.run(call) if inspect.iscoroutinefunction(command.run) else db(command.run, call)
        )
        response, ending = result if isinstance(result, Response) else Response(str(result)), "done"
    except Refused as refusal:
        response = Response(str(refusal))
    except Exception:
        log.exception("The command /%s failed", typed.name)
        response = Response(_("The command failed. The log has the cause."))

    def end() -> None:
        with locked(call.conversation.pk):
            PendingCommand.objects.filter(message=typed.message_id).delete()
            respond(call.conversation.pk, response, ending)

    await db(end)


def respond(conversation_id: Any, response: Response, ending: str = "done") -> None:
    with locked(conversation_id) as conversation:
        if response.text:
            notice = append(conversation, Role.NOTICE, [text_part(storable(response.text))])
            hooks.deliver(conversation=conversation, message=notice)
        if response.prompt:
            parts: list[Part] = [text_part(storable(response.prompt))]
            if response.context:
                parts.append(context_part(storable(response.context)))
            lifecycle.start_turn(conversation, parts, role=Role.CONTEXT)
        else:
            live.announce(
                conversation.pk, {"type": ending, "text": response.text, "command": True, **response.extra}
            )


def report_interrupted() -> None:
    if not rows.execute("SELECT 1 FROM agents_pendingcommand LIMIT 1"):
        return
    died = Q(process__isnull=False) & ~Q(process__in=Process.alive())
    abandoned = PendingCommand.objects.filter(died | Q(message__created_at__lt=timezone.now() - PATIENCE))
    for pk, conversation_id in abandoned.values_list("pk", "message__conversation"):
        with suppress(Refused), locked(conversation_id) as conversation:
            if PendingCommand.objects.filter(pk=pk).delete()[0]:
                with current_person(conversation.person_id).speaking():
                    text = _("That command was interrupted by a restart. Check, and send it again.")
                respond(conversation_id, Response(text), "error")
