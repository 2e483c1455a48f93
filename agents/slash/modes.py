"""Commands about the gate: the modes, and what the conversation has changed."""

from functools import partial

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents import prompts
from agents.errors import Refused
from agents.gate import audit
from agents.markup import fenced
from agents.models import AuditEvent, Conversation, Mode
from agents.profile import profile_of
from agents.slash.registry import Command, Invocation, Response

MAX_DIFF_CHARACTERS = 60_000


@transaction.atomic
def set_mode(mode: Mode, call: Invocation) -> Response:
    if call.arguments.lower() == "off":
        mode = Mode.DEFAULT
    if profile_of(call.conversation.agent_id).agent.permitted(mode) != mode:
        raise Refused(_("An admin has not permitted that mode for this agent."), 403)
    Conversation.objects.filter(pk=call.conversation.pk).update(mode=mode.value)
    audit.record("mode set", call.person, mode.value, call.conversation)
    has_request = call.arguments.lower() not in ("", "on", "off")
    return Response(
        _("Mode: %s.") % mode.label, {"mode": mode.value}, prompt=call.arguments if has_request else ""
    )


def _changes(conversation: Conversation) -> str:
    calls = AuditEvent.objects.filter(conversation_id=conversation.pk, action="tool call").order_by("pk")
    blocks, size = [], 0
    for call in calls.iterator():
        if size > MAX_DIFF_CHARACTERS:
            blocks.append(_("Later changes are left out here. The audit log has them all."))
            break
        arguments = call.details.get("arguments")  # a private tool's are not kept
        asked = f": {arguments.get('command', arguments)}" if arguments else ""
        shown = call.diff or call.subject + asked
        blocks.append(fenced(shown[:MAX_DIFF_CHARACTERS].rstrip(), "diff" if call.diff else ""))
        size += len(shown)
    return "\n\n".join(blocks)


def diff(call: Invocation) -> str:
    return _changes(call.conversation) or _("This conversation has changed nothing.")


def review(call: Invocation) -> Response:
    if not (changes := _changes(call.conversation)):
        return Response(_("This conversation has changed nothing."))
    return Response(prompt=prompts.render("review", focus=call.arguments), context=changes)


COMMANDS = [
    *(Command(mode.value, mode.label, partial(set_mode, mode)) for mode in Mode),
    Command("diff", gettext_lazy("Show what this conversation has changed"), diff),
    Command("review", gettext_lazy("Have the agent review those changes"), review, "[focus]"),
]
