"""A model's failure in words for the person: the cause, and the next step."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.wires.types import Failure, ModelError
from tools.redaction import redact
from tools.text import storable

_WORDS = {
    Failure.KEY: gettext_lazy(
        "%s refused the API key. An admin can correct the key under Providers, then you can retry."
    ),
    Failure.BALANCE: gettext_lazy(
        "The balance or quota at %s has run out. An admin can top it up, then you can retry."
    ),
    Failure.THROTTLED: gettext_lazy("%s is limiting the rate of requests. Wait a minute, then retry."),
    Failure.UNREACHABLE: gettext_lazy(
        "%s could not be reached. Retry; if it goes on, an admin can check its address and the network."
    ),
    Failure.SERVER: gettext_lazy("%s failed or is overloaded. Wait a moment, then retry."),
    Failure.NOT_FOUND: gettext_lazy(
        "%s was not found. An admin can check the model id and the base URL under Providers."
    ),
    Failure.OVERFLOW: gettext_lazy(
        "This request is too long for %s. Send less text, or attach it as a file."
    ),
    Failure.FILTERED: gettext_lazy(
        "The content filter of %s refused this request. Reword it; the conversation goes on."
    ),
    Failure.REJECTED: gettext_lazy("%s rejected this request. Reword it, or show this message to an admin."),
    Failure.EMPTY: gettext_lazy("%s gave an empty answer. Retry, or reword the request."),
}


def explain(error: ModelError) -> str:
    words = _WORDS[error.kind] % error.source
    return storable(redact(words + (" " + _("Details: %s") % error.detail if error.detail else "")))
