"""Trying a provider, for the admin's Test button and for set-up."""

import asyncio
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from agents.failures import explain
from agents.transcript import Entry, text_part
from agents.wires.client import complete, list_models
from agents.wires.types import Endpoint, Failure, ModelError, Request, Target

SECONDS = 45


@dataclass
class Probe:
    models: list[str] = field(default_factory=list)
    answered: str = ""  # the model that replied
    problem: str = ""
    key_refused: bool = False


async def probe(endpoint: Endpoint, model: str = "") -> Probe:
    """List the models, and ask the given one, or else the first, for a word."""
    result = Probe()
    try:
        async with asyncio.timeout(SECONDS):
            try:
                result.models = await list_models(endpoint)
            except ModelError:
                if not model:  # with a model to call, the list is optional: several providers have none
                    raise
            if model := model or next((name for name in result.models if "embed" not in name.lower()), ""):
                request = Request("", [Entry("user", [text_part("Reply with the word OK.")])])
                await complete([Target(endpoint, model)], request, lambda _event: None)
                result.answered = model
            else:
                result.problem = _("%s lists no models. Type the id of one.") % endpoint.name
    except ModelError as error:
        result.problem, result.key_refused = explain(error), error.kind == Failure.KEY
    except TimeoutError:
        result.problem = _("%s did not answer in time. Check its address and the network.") % endpoint.name
    return result
