"""Where a job's results go, and whose agent runs it."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agents.conversations import check_access, open_conversation
from agents.errors import Refused
from agents.models import Chat, Conversation, Person
from bots.chats import THREAD, conversation_in
from bots.models import WEBCHAT, Bot, Route
from scheduling.models import Job


def chats_of(person: Person) -> QuerySet[Chat]:
    return person.chats.filter(route__isnull=False).select_related("route__bot").order_by("route__bot", "pk")


def label(chat: Chat) -> str:
    name = (chat.title or chat.route.external_id) if chat.is_group else _("private chat")
    return f"{name} ({chat.route.bot.name})"


def agent_id_of(chat: Chat) -> int:
    return chat.route.bot.agent_id


def find(person: Person, bot: Bot, group: str = "") -> Chat:
    """The person's group of this title or platform id. With none named, their private chat with the bot."""
    if bot.platform == WEBCHAT and not group:
        chat = Route.open(bot, str(person.pk))
        chat.members.add(person)
        return chat
    known = chats_of(person).filter(route__bot=bot, is_group=bool(group))
    found = [chat for chat in known if not group or group in (chat.title, chat.route.external_id)]
    if len(found) > 1 and group:
        raise Refused(_("Several groups are named “%s”. Use the platform's id of the one you mean.") % group)
    if not found:
        details = {"person": person.username, "bot": bot.name}
        raise Refused(_("%(person)s has not yet spoken to %(bot)s in that chat.") % details, 404)
    return found[-1]


def check_rights(owner_id: int, chat: Chat) -> None:
    """Whether the owner may, at this moment, use the chat's agent and speak in the chat."""
    if not hasattr(chat, "route"):
        raise Refused(_("The bot of this chat has been deleted."), 403)
    check_access(agent_id_of(chat), owner_id)
    if not Chat.members.through.objects.filter(chat=chat.pk, person=owner_id).exists():
        raise Refused(_("The job's owner is not a member of that chat."), 403)


def conversation_for(job: Job, chat: Chat) -> Conversation:
    """The conversation in which a reply to the job's result would be read."""
    if chat.route.bot.platform != WEBCHAT:
        made_here = job.conversation and job.conversation.chat_id == chat.pk
        thread = job.conversation.state.get(THREAD, "") if job.conversation and made_here else ""
        return conversation_in(chat, thread, agent_id_of(chat), job.owner_id)
    if job.conversation and job.conversation.chat_id == chat.pk:
        return job.conversation
    job.conversation = open_conversation(agent_id_of(chat), job.owner_id, chat, title=job.name)
    job.save(update_fields=["conversation"])
    return job.conversation
