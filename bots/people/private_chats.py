"""Reaching someone in private who has spoken only in groups, or not at all."""

from agents.conversations import current_conversation
from agents.models import Conversation, Person
from agents.profile import profile_of
from bots.models import Contact, Route
from bots.platforms.messages import TO_PERSON
from bots.webchat.access import bots_for


def open_with(person: Person) -> Conversation | None:
    """Through a bot that knows them and may write first, or else in WebChat."""
    known = Contact.objects.filter(identity__person=person, insider=True, bot__enabled=True)
    routes = [
        (contact.bot, TO_PERSON + contact.sender_id)
        for contact in known.exclude(standing=Contact.Standing.BLOCKED).select_related("bot").order_by("-pk")
        if contact.bot.declared and contact.bot.declared.writes_first
    ]
    for bot, external_id in [*routes, *((bot, str(person.pk)) for bot in bots_for(person))]:
        if profile_of(bot.agent_id).admits(person):
            chat = Route.open(bot, external_id, title=person.get_full_name())
            chat.members.add(person)
            return current_conversation(bot.agent_id, person.pk, chat)
    return None
