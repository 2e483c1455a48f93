"""The one gate. It decides every tool call, with the rights that the requester has at that moment."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from agents.gate import approvals, audit
from agents.gate.rules import Decision
from agents.hooks import hooks
from agents.models import Approval, Conversation, Mode, ToolRule, Turn
from agents.models.people import current_person
from agents.profile import profile_of
from agents.transcript import ToolCall
from agents.turns import lifecycle
from tools.base import Assessment, Risk, Tool


@dataclass(frozen=True)
class Verdict:
    """With nothing set, the call runs."""

    refusal: str = ""
    waits: bool = False
    audit_id: int | None = None


def decide(
    conversation: Conversation, turn: Turn, tool: Tool, call: ToolCall, assessment: Assessment | str
) -> Verdict:
    """Called under the turn's claim. A call that may change something is recorded as started before it runs."""
    if call["id"] in turn.started_calls:
        return Verdict(lifecycle.OUTCOME_UNKNOWN)
    person, profile = current_person(conversation.person_id), profile_of(conversation.agent_id)
    root = conversation.root or conversation
    mode = profile.agent.permitted(root.mode)
    rule = profile.rules.find(tool.name, person.group_ids)

    def refuse(reason: str) -> Verdict:
        audit.record(
            "tool refused", person, tool.name, conversation, arguments=call["arguments"], reason=reason
        )
        return Verdict(reason)

    if turn.stop_requested:
        return Verdict("Not run: the user stopped the turn.")
    if (
        not profile.admits(person)
        or tool.name not in profile.tools
        or (rule and rule.decision == Decision.DENY)
    ):
        return refuse("Denied: an admin does not allow this user to use this tool.")
    if any(fnmatchcase(tool.name, pattern) for pattern in turn.options.get("withheld_tools", ())):
        return refuse("Denied: this tool cannot be used in this kind of task.")
    if reason := hooks.before_tool(
        conversation=conversation, tool=tool, arguments=call["arguments"], assessment=assessment
    ):
        return refuse(reason)
    if isinstance(assessment, str):
        return Verdict(assessment) if tool.read_only else refuse(assessment)
    if mode == Mode.PLAN and not assessment.read_only:
        return refuse(
            "Denied: the conversation is in plan mode, which only reads. Describe the change instead."
        )

    approver_ids = [rule.approvers_id] if rule and rule.approvers_id else []
    approver_ids = list(assessment.approver_group_ids) or approver_ids
    must_ask = _must_ask(tool, assessment, rule, mode, root, turn, by_others=bool(approver_ids))
    approval = turn.approvals.filter(call_id=call["id"]).last() if must_ask or turn.claims > 1 else None
    if (
        approval
        and approval.state == Approval.State.APPROVED
        and not approvals.covers(approval, call, assessment, approver_ids)
    ):
        approval = None
    if approval is None and must_ask:
        if turn.options.get("unattended"):
            return refuse("Declined: this call needs approval, and nobody can be asked here.")
        approval = approvals.ask(root, turn, call, assessment, approver_ids)
    if approval and approval.state == Approval.State.PENDING:
        return Verdict(waits=True)
    if approval and approval.state != Approval.State.APPROVED:
        return Verdict(
            f"Declined: the approval was {approval.state}. Do not try another way of doing the same."
        )
    if assessment.read_only and not approval:
        return Verdict()
    if not assessment.read_only:
        lifecycle.move(turn, started_calls=[*turn.started_calls, call["id"]])
    approved_by = approval.decided_by.username if approval and approval.decided_by else ""
    event = audit.record(
        "tool call", person, tool.name, conversation, arguments=call["arguments"], approved_by=approved_by
    )
    return Verdict(audit_id=event.pk)


def _must_ask(
    tool: Tool,
    call: Assessment,
    rule: ToolRule | None,
    mode: str,
    root: Conversation,
    turn: Turn,
    *,
    by_others: bool,
) -> bool:
    if call.always_ask:
        return True
    if (rule.decision == Decision.ALLOW) if rule else call.risk == Risk.LOW:
        return False
    if by_others:
        return True  # what follows are the requester's own waivers
    if tool.name in turn.options.get("approved_tools", ()):
        return False
    if call.risk == Risk.HIGH:
        return True
    remembered = tool.name in root.state.get(approvals.REMEMBERED, ())
    return not (remembered or mode == Mode.YOLO or (mode == Mode.ACCEPT_EDITS and call.edits_files))
