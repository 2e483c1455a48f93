from django.db.models import Sum
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.conversations import active_turn, idle, open_conversation
from agents.errors import Refused
from agents.longrun.notes import NOTES
from agents.models import Mode, ModelCall
from agents.models.provider import label_of
from agents.profile import profile_of
from agents.slash.registry import Command, Invocation, Response, registered
from agents.turns import lifecycle
from agents.wires.types import Target


def show_help(call: Invocation) -> str:
    return "\n".join(f"- `{f'/{c.name} {c.usage}'.strip()}`: {c.description}" for c in registered().values())


def new(call: Invocation) -> Response:
    old = call.conversation
    opened = open_conversation(
        old.agent_id, old.person_id, old.chat, wants_title=old.wants_title is not None or None
    )
    return Response(_("Started a new conversation."), {"conversation": str(opened.pk)})


def clear(call: Invocation) -> str:
    with idle(call.conversation.pk) as conversation:
        conversation.context_start, conversation.epoch = conversation.length, conversation.epoch + 1
        conversation.summary = ""
        conversation.state.pop(NOTES, None)
        conversation.save(update_fields=["context_start", "epoch", "summary", "state"])
    return _("Cleared. The bot no longer sees the messages above.")


def _listing(targets: list[Target]) -> str:
    return "".join(f"\n- `{target.label}`" for target in targets)


def find_model(targets: list[Target], name: str) -> str:
    """The label of the model that has this label or id."""
    if label := label_of(name, targets):
        return label
    raise Refused(_("This agent has no such model. It has:") + f"\n{_listing(targets)}")


def model(call: Invocation) -> str:
    targets = profile_of(call.conversation.agent_id).targets_from(call.conversation.model)
    if not call.arguments:
        heading = _("This conversation uses `%s`. The agent's models:") % targets[0].label
        return f"{heading}\n{_listing(targets)}"
    chosen = find_model(targets, call.arguments)
    call.conversation.model = chosen
    call.conversation.save(update_fields=["model"])
    return _("This conversation now uses `%s`.") % chosen


def status(call: Invocation) -> str:
    conversation, profile = call.conversation, profile_of(call.conversation.agent_id)
    turn = active_turn(conversation.pk)
    sums = {name: Sum(f"{name}_tokens", default=0) for name in ("input", "cached", "output")}
    used = ModelCall.objects.filter(turn__conversation=conversation).aggregate(**sums)
    facts = {
        _("Agent"): profile.agent.name,
        _("Model"): f"`{profile.targets_from(conversation.model)[0].label}`",
        _("Mode"): Mode(profile.agent.permitted(conversation.mode)).label,
        _("State"): turn.get_state_display() if turn else _("Idle"),
        _("Tokens"): _("%(input)d in (%(cached)d cached), %(output)d out") % used,
    }
    return "\n".join(f"- {name}: {value}" for name, value in facts.items())


def stop(call: Invocation) -> str:
    return _("Stopping.") if lifecycle.stop(call.conversation.pk) else _("Nothing is running.")


COMMANDS = [
    Command("help", gettext_lazy("List the commands"), show_help),
    Command("new", gettext_lazy("Start a new conversation"), new),
    Command("clear", gettext_lazy("Make the bot forget the messages so far"), clear),
    Command("model", gettext_lazy("Show or choose the model"), model, "[name]"),
    Command("status", gettext_lazy("Show the agent, model, mode and tokens used"), status),
    Command("stop", gettext_lazy("Stop the answer"), stop),
]
