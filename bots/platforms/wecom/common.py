"""What WeCom's AI bots and its self-built apps have in common."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from django.utils.translation import gettext as _

from bots.platforms import errors
from bots.platforms.messages import File, Incoming, Outgoing

log = logging.getLogger(__name__)

FILE_BYTES = 20 * 2**20
_PICTURE_BYTES = 10 * 2**20
_KINDS: dict[int, type[errors.PlatformError]] = {
    -1: errors.PlatformError,  # busy
    6000: errors.PlatformError,  # a conflict between two updates
    45009: errors.Throttled,
    45033: errors.Throttled,
    846607: errors.Throttled,
    846609: errors.Offline,  # the socket is not subscribed
    81013: errors.ChatGone,
}


def raise_for(answer: dict[str, Any]) -> None:
    if code := answer.get("errcode"):
        raise _KINDS.get(code, errors.Permanent)(f"{answer.get('errmsg', '')} ({code})", code)


def media_kind(file: File) -> str:
    return (
        "image"
        if file.media_type in ("image/png", "image/jpeg") and len(file.data) <= _PICTURE_BYTES
        else "file"
    )


async def offer_buttons(
    message: Outgoing, post: Callable[[Incoming, dict[str, Any]], Awaitable[object]]
) -> None:
    """They follow the request's text, for which a card has no room."""
    if not message.buttons:
        return
    card = {
        "card_type": "button_interaction",
        "main_title": {"title": _("Approve request %s?") % message.buttons[0].value.split()[-1]},
        "button_list": [{"text": button.label, "key": button.value} for button in message.buttons],
        "task_id": message.key,
    }
    try:
        await post(message.origin, {"msgtype": "template_card", "template_card": card})
    except errors.PlatformError as error:  # the text has arrived, and says which words to type
        log.info("WeCom could not show buttons: %s", error)
