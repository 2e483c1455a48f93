"""The `message` tool."""

from django.db import transaction
from django.utils.translation import gettext as _

from agents.conversations import check_access, current_conversation, post
from agents.models import Chat, Conversation, Role
from agents.models.people import current_person
from bots.chats import conversation_in
from bots.models import WEBCHAT
from tools.base import Assessment, Context, Risk, ToolError, tool
from tools.runtime import db
from tools.text import storable

MAX_CHARACTERS = 50_000


def _label(chat: Chat) -> str:
    name = (chat.title or chat.route.external_id) if chat.is_group else "private"
    return f"{name} ({chat.route.bot.name})"


def _find(context: Context, named: str) -> Chat:
    chats = list(
        Chat.objects.filter(members=context.person_id, route__bot__enabled=True)
        .select_related("route__bot")
        .order_by("pk")
    )
    in_group = Conversation.objects.filter(pk=context.conversation_id, space__chat__isnull=False).exists()
    if in_group:  # the others must not learn which groups this person is in
        chats = [chat for chat in chats if not chat.is_group]

    def names(chat: Chat) -> set[str]:
        own = [chat.title] if chat.is_group else ["private", chat.route.bot.name, chat.route.bot.platform]
        return {name.casefold() for name in (str(chat.pk), _label(chat), *own) if name}

    found = [chat for chat in chats if named.strip().casefold() in names(chat)]
    if len(found) != 1:
        listing = "; ".join(f"{chat.pk}: {_label(chat)}" for chat in found or chats) or "none"
        raise ToolError(
            f"Give the number of one of the user's chats that can be reached from here: {listing}"
        )
    check_access(found[0].route.bot.agent_id, context.person_id)
    return found[0]


async def _assess(context: Context, chat: str, text: str) -> Assessment:
    if not 0 < len(text.strip()) <= MAX_CHARACTERS:
        raise ToolError(f"The text must have 1 to {MAX_CHARACTERS} characters.")
    found = await db(_find, context, chat)
    # Words from a private space reach other people, so "always allow" is not offered for a group.
    return Assessment(Risk.HIGH if found.is_group else Risk.MEDIUM, preview=f"To: {_label(found)}")


@transaction.atomic
def _send(context: Context, named: str, text: str) -> str:
    chat, person = _find(context, named), current_person(context.person_id)
    bot = chat.route.bot
    if chat.is_group:
        text = _("From %(person)s:") % {"person": person.get_full_name()} + f"\n\n{text}"
    if bot.platform == WEBCHAT:
        conversation = current_conversation(bot.agent_id, person.pk, chat)
    else:
        conversation = conversation_in(chat, "", bot.agent_id, person.pk)
    post(conversation.pk, storable(text), role=Role.ASSISTANT)
    return f"Queued for delivery to {_label(chat)}."


@tool(assess=_assess)
async def message(context: Context, chat: str, text: str) -> str:
    """Send a Markdown message to another chat that the user is in: a group, by its name, or "private".
    An unknown chat lists them. Your answer in this chat needs no tool."""
    return await db(_send, context, chat, text)
