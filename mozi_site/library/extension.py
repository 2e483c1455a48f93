"""The server's part of the library: one model call, under the provider's limits and the person's budgets."""

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Router, Schema

from agents import failures, model_calls
from agents.api.auth import caller
from agents.errors import Refused
from agents.models import Conversation
from agents.profile import profile_of
from agents.slash.basics import find_model
from agents.transcript import Entry, text_of, text_part
from agents.wires.types import ModelError, Request
from bots.webchat import access
from tools import runtime
from tools.hooks import hook

router = Router()


class Prompt(Schema):
    prompt: str
    system: str
    bot: str
    model: str


@router.post("/library/complete", include_in_schema=False)
def complete(request: HttpRequest, call: Prompt) -> dict[str, str]:
    person = caller(request)
    if not person.at_terminal:  # it passes by the agent's prompt and plugins, so it takes access to the home
        raise Refused(_("Only the library may call this."), 403)
    bot = next((bot for bot in access.bots_for(person) if call.bot in ("", bot.name)), None)
    if bot is None:
        raise Refused(_("There is no bot named “%s” that you may use.") % call.bot[:100], 404)
    if not call.prompt.strip():
        raise Refused(_("The message is empty."))
    profile = profile_of(bot.agent_id)
    targets = profile.targets_from(call.model and find_model(profile.targets, call.model))
    question = Request(call.system, [Entry("user", [text_part(call.prompt)])])
    try:
        reply = runtime.wait_for(model_calls.call(profile, person.pk, targets, question, lambda _event: None))
    except ModelError as error:
        raise Refused(failures.explain(error), 502) from None
    model_calls.book(reply, profile, Conversation(person=person), "library")
    if reply.truncated:
        raise Refused(_("The model reached its output cap before it had finished."), 502)
    return {"text": text_of(reply.entry.parts).strip()}


@hook
def api_routers() -> list[Router]:
    return [router]
