"""The `subagent` tool: a child turn in a conversation of its own, with no more rights than its parent.

Parent and child are locked through their root conversation, so either may change the other in its transaction.
"""

import time
import uuid
from contextlib import suppress
from typing import Any, TypedDict, cast

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents import prompts, titles
from agents.conversations import active_turn, locked
from agents.errors import Refused
from agents.gate.discovery import LOADED
from agents.models import Conversation, Role, Turn
from agents.slash.registry import Command, Invocation
from agents.transcript import Part, context_part, text_part
from agents.turns import lifecycle
from agents.turns.calls import MAX_RESULT_CHARACTERS, links_in, turn_of
from agents.turns.options import Options
from tools.base import Context, Output, Pending, Risk, ToolError, tool

MAX_DEPTH = 2
MAX_AT_ONCE = 10
MAX_PER_REQUEST = 30
MAX_STEPS = 30
MAX_SECONDS = 3600

PARENT = "subagent"  # the key of a Parent in the child's state


class Parent(TypedDict):
    conversation: str
    turn: int
    depth: int
    waits: bool


# Read-only, because the call changes nothing itself: the gate judges each of the child's calls.
@tool(risk=Risk.LOW, read_only=True, everyday=True)
async def subagent(context: Context, task: str, background: bool = False) -> Output:
    """Delegate a large task to a helper with your tools. It sees only `task`, so say everything.
    Several calls run at once. With `background`, the result comes later."""
    if not task.strip():
        raise ToolError("Describe the task.")
    active = turn_of(context)
    # The task is a model's text. Only the links that the parent was given count as given to the child.
    links = [link for link in links_in(task)[:100] if context.was_shown(link)]
    request: list[Part] = [context_part(prompts.render("subagent", task=task, zone=context.time_zone))]
    if links:
        request.append(text_part("Links: " + " ".join(links)))

    def start_or_collect(conversation: Conversation, turn: Turn) -> Output | None:
        child_id = uuid.uuid5(conversation.pk, f"{turn.pk}/{turn.steps}/{context.call_id}")
        child = Conversation.objects.filter(pk=child_id).first()
        if child is None:
            child = _open(child_id, conversation, turn, task, background=background)
            lifecycle.start_turn(child, request, options=_options(child, turn))
        if not child.state[PARENT]["waits"]:
            return Output("Started in the background. Its result will arrive here: do not wait or poll.")
        work = child.turns.earliest("pk")
        return None if work.active else _result(work)

    if (output := await active.write(start_or_collect)) is None:
        raise Pending
    return output


def _open(
    child_id: uuid.UUID, parent: Conversation, turn: Turn, task: str, *, background: bool
) -> Conversation:
    root = parent.root or parent
    depth = parent.state.get(PARENT, {}).get("depth", 0) + 1
    if depth > MAX_DEPTH:
        raise ToolError(f"Subagents nest at most {MAX_DEPTH} deep. Do this yourself.")
    if _working(root).count() >= MAX_AT_ONCE:
        raise ToolError(f"{MAX_AT_ONCE} subagents are already working. Try again once some have finished.")
    if _started_for_this_request(root) >= MAX_PER_REQUEST:
        raise ToolError(f"One request can start at most {MAX_PER_REQUEST} subagents. Do this yourself.")
    # Only a plain chat turn has someone to hear a late result, and no restriction that the next turn would lose.
    waits = not background or parent.kind != Conversation.Kind.CHAT or bool(_inherited(turn))
    state: dict[str, Any] = {key: parent.state[key] for key in ("language", LOADED) if key in parent.state}
    state[PARENT] = Parent(conversation=str(parent.pk), turn=turn.pk, depth=depth, waits=waits)
    return Conversation.objects.create(
        pk=child_id,
        kind=Conversation.Kind.SUBAGENT,
        root=root,
        space_id=parent.space_id,
        agent_id=parent.agent_id,
        person_id=parent.person_id,
        chat_id=parent.chat_id,
        model=parent.model,
        title=titles.shorten(task.strip()),
        state=state,
    )


def _started_for_this_request(root: Conversation) -> int:
    """In a chat, counted since the person last spoke: a background result must not start a chain with no end."""
    requests = root.messages.filter(role=Role.USER) if root.kind == Conversation.Kind.CHAT else root.turns
    since = requests.order_by("pk").values_list("created_at", flat=True).last()
    return root.branches.filter(created_at__gte=since or root.created_at).count()


def _inherited(turn: Turn) -> Options:
    """Without the keys by which features know their own turns, and the tools that only the caller can run."""
    names = Options.__annotations__.keys() - {"client_tools"}
    return cast(Options, {name: value for name, value in turn.options.items() if name in names})


def _options(child: Conversation, turn: Turn) -> Options:
    options, latest = _inherited(turn), time.time() + MAX_SECONDS
    options["deadline"] = min(options.get("deadline", latest), latest)
    options["max_steps"] = min(options.get("max_steps", MAX_STEPS), MAX_STEPS)
    options["purpose"] = "subagent"
    if not child.state[PARENT]["waits"]:
        options["background"] = True
    return options


def _result(work: Turn) -> Output:
    said = work.messages.filter(role=Role.ASSISTANT).exclude(text="").order_by("position").last()
    text = said.text if said else ""
    if work.state == Turn.State.DONE:
        return Output(text or "The subagent finished without an answer.")
    progress = f"\nIts last words: {text}" if text else ""
    return Output(f"The subagent did not finish: {work.error or 'It was stopped.'}{progress}", is_error=True)


def _working(root: Conversation | uuid.UUID) -> QuerySet[Turn]:
    return Turn.objects.filter(
        active=True, conversation__root=root, conversation__kind=Conversation.Kind.SUBAGENT
    ).order_by("pk")


def turn_finished(conversation: Conversation, turn: Turn) -> None:
    if turn.state != Turn.State.DONE:  # one that is done has collected all that it waited for
        for work in _working(conversation.root_id or conversation.pk).select_related("conversation"):
            parent = work.conversation.state[PARENT]
            if parent["turn"] == turn.pk and parent["waits"]:
                lifecycle.stop(work.conversation_id)
    if not (parent := conversation.state.get(PARENT)):
        return
    if parent["waits"]:
        lifecycle.wake(parent["conversation"])
    elif turn.state != Turn.State.CANCELLED:
        result = _result(turn).text
        cut = "\n[The rest was cut off.]" if len(result) > MAX_RESULT_CHARACTERS else ""
        report = prompts.render(
            "subagent_result", title=conversation.title, result=result[:MAX_RESULT_CHARACTERS] + cut
        )
        with locked(parent["conversation"]) as asked_in:
            lifecycle.start_turn(asked_in, [context_part(report)], role=Role.CONTEXT)


def end_overdue() -> None:
    """A running turn watches its own deadline. One that waits has nobody to do that."""
    waiting = Turn.objects.filter(active=True, state=Turn.State.WAITING, options__deadline__lt=time.time())
    for turn_id, conversation_id in waiting.values_list("pk", "conversation_id"):
        with suppress(Refused), locked(conversation_id) as conversation:
            turn = active_turn(conversation_id)
            if turn and (turn.pk, turn.state) == (turn_id, Turn.State.WAITING):
                with conversation.person.speaking():
                    lifecycle.fail(
                        conversation, turn, _("This took longer than its time limit, and was stopped.")
                    )


def _show_or_stop(call: Invocation) -> str:
    if call.arguments.lower() not in ("", "stop"):
        raise Refused(_("Send /subagents to list them, or /subagents stop to stop them."))
    with locked(call.conversation.pk) as root:
        working = list(_working(root).select_related("conversation"))
        if not working:
            return _("No subagent is working.")
        if call.arguments:
            for work in working:
                lifecycle.stop(work.conversation_id)
            return _("Subagents stopped: %(count)d.") % {"count": len(working)}
    return "\n".join(f"- {work.conversation.title} ({work.get_state_display()})" for work in working)


COMMAND = Command("subagents", gettext_lazy("List or stop the subagents at work"), _show_or_stop, "[stop]")
