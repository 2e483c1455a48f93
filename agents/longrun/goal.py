"""/goal: turn after turn towards a condition. Each turn's ending starts the next, in the same transaction."""

import re
from decimal import Decimal
from typing import Literal, NotRequired, TypedDict

from django.db.models import F, Q, Sum
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents import prompts
from agents.conversations import active_turn, idle, locked, post, set_state
from agents.errors import Refused
from agents.hooks import hooks
from agents.models import Conversation, ModelCall, Role, Turn
from agents.models.people import current_person
from agents.profile import profile_of
from agents.slash.registry import Command, Invocation
from agents.transcript import text_part
from agents.turns import lifecycle
from agents.turns.active import ActiveTurn
from agents.turns.calls import turn_of
from tools.base import Context, Risk, ToolError, tool
from tools.runtime import db
from tools.text import storable

GOAL = "goal"
DEFAULT_TURNS, MAX_TURNS = 20, 200
DEFAULT_TOKENS = 5_000_000
MAX_CONDITION = 2000
_CAP = re.compile(r"(turns|tokens|cost)\s*[=＝]\s*(\S+)\s*", re.IGNORECASE)
_ENDINGS = ("off", "stop", "clear", "cancel", "end", "停止", "取消", "结束")


class Goal(TypedDict):
    condition: str
    turns: int  # that have ended
    max_turns: int
    max_tokens: int
    max_cost: str | None
    after_call: int  # model calls with a higher id count as its spending
    outcome: NotRequired[str]
    evidence: NotRequired[str]


def _parse(text: str) -> Goal:
    caps: dict[str, str] = {}
    while match := _CAP.match(text):
        if not re.fullmatch(r"[0-9][0-9,]{0,14}(\.[0-9]{1,8})?", match[2]) or not match[2].strip("0.,"):
            raise Refused(_("Write %(cap)s as a number above zero.") % {"cap": match[1]})
        caps[match[1].lower()], text = match[2].replace(",", ""), text[match.end() :]
    turns = int(Decimal(caps.get("turns", DEFAULT_TURNS)))
    if not 1 <= turns <= MAX_TURNS:
        raise Refused(_("A goal can have 1 to %(count)d turns.") % {"count": MAX_TURNS})
    if not 0 < len(text) <= MAX_CONDITION:
        raise Refused(_("Write the condition in at most %(count)d characters.") % {"count": MAX_CONDITION})
    return {
        "condition": text,
        "turns": 0,
        "max_turns": turns,
        "max_tokens": int(Decimal(caps.get("tokens", DEFAULT_TOKENS))),
        "max_cost": caps.get("cost"),
        "after_call": ModelCall.objects.order_by("-pk").values_list("pk", flat=True).first() or 0,
    }


def _spent(conversation: Conversation, goal: Goal) -> tuple[int, Decimal]:
    """Tokens and money, summaries and subagents included."""
    own = Q(turn__conversation=conversation) | Q(turn__conversation__root=conversation)
    sums = ModelCall.objects.filter(own, pk__gt=goal["after_call"]).aggregate(
        tokens=Sum(F("input_tokens") + F("output_tokens"), default=0), money=Sum("cost", default=Decimal(0))
    )
    return sums["tokens"], sums["money"]


def _overspent(conversation: Conversation, goal: Goal) -> str:
    tokens, money = _spent(conversation, goal)
    if goal["max_cost"] and money >= Decimal(goal["max_cost"]):
        return _("The goal has reached its spending cap of %(cap)s.") % {"cap": goal["max_cost"]}
    if tokens >= goal["max_tokens"]:
        return _("The goal has reached its cap of %(cap)s tokens.") % {"cap": f"{goal['max_tokens']:,}"}
    return ""


def command(call: Invocation) -> str:
    if call.arguments and call.arguments.lower() not in _ENDINGS:
        with idle(call.conversation.pk) as conversation:
            return _begin(conversation, _parse(call.arguments))
    with locked(call.conversation.pk) as conversation:
        if not (goal := conversation.state.get(GOAL)):
            return _("There is no goal. Set one with `/goal CONDITION`.")
        if call.arguments:
            set_state(conversation.pk, GOAL, None)
            lifecycle.stop(conversation.pk)
            return _("The goal is ended.")
        return _("Goal: %(condition)s\n\nTurn %(turn)d of at most %(turns)d, %(tokens)s tokens so far.") % {
            "condition": goal["condition"],
            "turn": goal["turns"] + 1,
            "turns": goal["max_turns"],
            "tokens": f"{_spent(conversation, goal)[0]:,}",
        }


def _begin(conversation: Conversation, goal: Goal) -> str:
    hooks.message_received(conversation=conversation, text=goal["condition"])
    models = profile_of(conversation.agent_id).models.values()
    if goal["max_cost"] and any(model.input_price is None or model.output_price is None for model in models):
        raise Refused(_("A model of this agent has no prices, so cost cannot be counted. Use tokens=N."))
    _start_turn(conversation, goal)
    return _("Working towards the goal, for at most %(turns)d turns. /stop ends it.") % {
        "turns": goal["max_turns"]
    }


def _start_turn(conversation: Conversation, goal: Goal) -> None:
    conversation.state = set_state(conversation.pk, GOAL, goal).state
    # A message that came late has a turn already. A prompt left waiting behind it would outlive /stop.
    if not active_turn(conversation.pk):
        lifecycle.start_turn(conversation, [text_part(prompts.render("goal", goal=goal))], role=Role.CONTEXT)


@tool(risk=Risk.LOW, read_only=True)
async def finish_goal(context: Context, outcome: Literal["met", "stuck"], evidence: str) -> str:
    """End the user's /goal. `evidence`: what you ran or read that shows it holds, or what blocks you."""
    if not evidence.strip():
        raise ToolError("Give the evidence, or the reason.")

    def record(conversation: Conversation, _turn: Turn) -> None:
        if not (goal := conversation.state.get(GOAL)):
            raise ToolError("There is no goal.")
        conversation.state[GOAL] = goal | {"outcome": outcome, "evidence": storable(evidence.strip())[:2000]}
        conversation.save(update_fields=["state"])

    await turn_of(context).write(record)
    return "Recorded. Now tell the user the result."


async def check_spending(turn: ActiveTurn) -> None:
    goal = turn.conversation.state[GOAL]
    if "outcome" not in goal and (reason := await db(_overspent, turn.conversation, goal)):
        raise Refused(reason)


def after_turn(conversation: Conversation, turn: Turn) -> None:
    goal: Goal = conversation.state[GOAL]
    goal["turns"] += 1
    with current_person(conversation.person_id).speaking():
        ending = _ending(conversation, goal, turn)
    if ending:
        conversation.state = set_state(conversation.pk, GOAL, None).state
        post(conversation.pk, ending)
    else:
        _start_turn(conversation, goal)


def _ending(conversation: Conversation, goal: Goal, turn: Turn) -> str:
    if "evidence" in goal:
        met = goal.get("outcome") == "met"
        words = _("The goal is met: %(evidence)s") if met else _("The goal is stuck: %(evidence)s")
        return words % {"evidence": goal["evidence"]}
    if turn.state != Turn.State.DONE or turn.stop_requested:
        return _("The goal is ended.")
    if goal["turns"] >= goal["max_turns"]:
        return _("The goal has reached its cap of %(cap)d turns.") % {"cap": goal["max_turns"]}
    return _overspent(conversation, goal)


COMMANDS = [
    Command(
        "goal",
        gettext_lazy("Keep working until a condition holds"),
        command,
        "[turns=N] [tokens=N] [cost=N] condition | off",
    )
]
