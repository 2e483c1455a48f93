"""Asking for, deciding and expiring approvals. Waiting is a row, so it holds no worker and outlives a restart."""

import json
import re
import unicodedata
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents import live
from agents.conversations import locked, post, set_state, tell
from agents.errors import Refused
from agents.gate import audit
from agents.markup import fenced
from agents.models import Approval, Conversation, Person, Role, Turn
from agents.models.people import current_person
from agents.profile import profile_of
from agents.transcript import ToolCall
from agents.turns import lifecycle
from tools.base import Assessment, Risk
from tools.text import storable

State = Approval.State
REMEMBERED = "allowed_tools"

_YES = ("yes", "y", "approve", "同意", "批准", "允许")
_ALWAYS = ("always", "总是同意", "总是允许")
_NO = ("no", "n", "deny", "拒绝", "不同意")
_ANSWER = re.compile(rf"({'|'.join(_YES + _ALWAYS + _NO)})\s*#?(\d{{1,18}})?[.!。]*")


def ask(
    root: Conversation, turn: Turn, call: ToolCall, assessment: Assessment, approver_ids: Sequence[int]
) -> Approval:
    approval = Approval.objects.create(
        turn=turn,
        conversation=root,
        requester_id=root.person_id,
        call_id=call["id"],
        tool=call["name"],
        arguments=call["arguments"],
        preview=storable(assessment.preview),
        by_others=bool(approver_ids),
        can_remember=not (approver_ids or assessment.always_ask or assessment.risk == Risk.HIGH),
        expires_at=timezone.now() + timedelta(hours=profile_of(root.agent_id).agent.approval_hours),
    )
    approval.approvers.set(approver_ids)
    requester = current_person(root.person_id)
    audit.record(
        "approval asked", requester, approval.tool, root, approval=approval.pk, arguments=approval.arguments
    )
    if approver_ids:
        approvers = Person.objects.filter(groups__in=approver_ids, is_active=True).exclude(pk=requester.pk)
        for approver in approvers.distinct():
            with approver.speaking():
                tell(approver.pk, question(approval), approval=approval)
        post(root.pk, waiting_for(approval))
    elif root.kind == Conversation.Kind.CHAT:
        post(root.pk, question(approval), approval=approval)
    else:
        tell(requester.pk, question(approval), approval=approval)
    live.announce(root.pk, event(approval))
    return approval


def event(approval: Approval) -> dict[str, object]:
    return {"type": "approval", "id": approval.pk, "tool": approval.tool, "arguments": approval.arguments}


def question(approval: Approval) -> str:
    """The whole request in Markdown. It names no part of the requester's space."""
    names = {
        "number": approval.pk,
        "person": approval.requester.get_full_name(),
        "tool": f"`{approval.tool}`",
    }
    blocks = [_("Approval %(number)d: %(person)s asks to run %(tool)s.") % names]
    blocks.append(fenced(json.dumps(approval.arguments, ensure_ascii=False, indent=2), "json"))
    if approval.preview:
        blocks.append(fenced(approval.preview, "diff"))
    blocks.append(_("Reply “yes” or “no”."))
    if approval.can_remember:
        blocks[-1] += " " + _("Reply “always” to allow this tool for the rest of the conversation.")
    return "\n\n".join(blocks)


def waiting_for(approval: Approval) -> str:
    groups = ", ".join(approval.approvers.values_list("name", flat=True))
    return _("Waiting for someone else in %(groups)s to approve %(tool)s. Send /stop to give up.") % {
        "groups": groups,
        "tool": f"`{approval.tool}`",
    }


def covers(approval: Approval, call: ToolCall, assessment: Assessment, approver_ids: Sequence[int]) -> bool:
    """Whether what was approved is what would run now, and its approver is still entitled."""
    if (approval.tool, approval.arguments, approval.preview) != (
        call["name"],
        call["arguments"],
        storable(assessment.preview),
    ):
        return False
    if not approver_ids:
        return True
    approver = (
        current_person(approval.decided_by_id) if approval.by_others and approval.decided_by_id else None
    )
    return approver is not None and approver.is_active and not approver.group_ids.isdisjoint(approver_ids)


def pending_for(person: Person) -> QuerySet[Approval]:
    return Approval.open_to(person).filter(state=State.PENDING, expires_at__gt=timezone.now()).order_by("pk")


@transaction.atomic
def answer(approval_id: int, person_id: int, *, approve: bool, remember: bool = False) -> Approval:
    person = current_person(person_id)
    approval = Approval.open_to(person).filter(pk=approval_id).select_related("turn", "conversation").first()
    if approval is None:
        raise Refused(_("That approval is not yours to decide."), 404)
    if approval.expires_at <= timezone.now() or not _settle(
        approval, State.APPROVED if approve else State.DENIED, person
    ):
        raise Refused(_("That approval has already been decided, or has expired."), 409)
    if approve and remember and approval.can_remember:
        with locked(approval.conversation_id) as root:
            set_state(root.pk, REMEMBERED, sorted({*root.state.get(REMEMBERED, ()), approval.tool}))
    return approval


def _settle(approval: Approval, state: str, person: Person | None) -> bool:
    with locked(approval.turn.conversation_id):
        if not Approval.objects.filter(pk=approval.pk, state=State.PENDING).update(
            state=state, decided_by=person
        ):
            return False
        approval.state = state
        details = {
            "approval": approval.pk,
            "requester": approval.requester.username,
            "arguments": approval.arguments,
        }
        audit.record(f"approval {state}", person, approval.tool, approval.conversation, **details)
        live.announce(approval.conversation_id, {"type": "decided", "id": approval.pk, "state": state})
        lifecycle.wake(approval.turn.conversation_id)
    return True


def expire() -> None:
    for approval in Approval.objects.filter(state=State.PENDING, expires_at__lte=timezone.now())[:100]:
        _settle(approval, State.EXPIRED, None)


def answer_in_words(conversation: Conversation, text: str) -> Approval | None:
    """Decide an approval if this message is an answer to one."""
    if len(text) > 40 or not (
        match := _ANSWER.fullmatch(unicodedata.normalize("NFKC", text).strip().lower())
    ):
        return None
    pending = pending_for(current_person(conversation.person_id))
    if match[2]:
        meant = list(pending.filter(pk=match[2]))
    else:
        # A bare "yes" may answer something else that the bot said, so the question must still be the last word.
        spoken = conversation.messages.filter(
            role__in=[Role.USER, Role.ASSISTANT], excluded=False, position__gt=0
        )
        last = spoken.order_by("-position").values_list("position", flat=True).first() or 0
        asked = conversation.messages.filter(position__gt=last, approval__isnull=False).values("approval")
        meant = list(pending.filter(pk__in=asked) | pending.filter(conversation=conversation))
    if len(meant) > 1:
        numbers = {"numbers": ", ".join(str(approval.pk) for approval in meant), "first": meant[0].pk}
        raise Refused(
            _("Approvals %(numbers)s are waiting. Add the number, as in “yes %(first)d”.") % numbers, 409
        )
    if not meant:
        return None
    return answer(
        meant[0].pk, conversation.person_id, approve=match[1] not in _NO, remember=match[1] in _ALWAYS
    )


def give_way(conversation: Conversation) -> None:
    """A new request has arrived: decline what the requester was asked, and say who else is being waited for."""
    pending = conversation.approvals.filter(state=State.PENDING)
    for approval in pending.exclude(turn__options__has_key="background"):
        if approval.by_others:
            post(conversation.pk, _("Your message is queued.") + " " + waiting_for(approval))
        else:
            _settle(approval, State.DENIED, current_person(conversation.person_id))
