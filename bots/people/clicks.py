"""What a platform reports beside messages: a pressed button, and someone leaving a group."""

import re

from django.db import transaction
from django.utils import translation
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.gate import approvals
from agents.models import Chat
from agents.models.people import current_person
from bots.models.bot import platform_bots
from bots.models.columns import key_of
from bots.people import admission
from bots.platforms.messages import Click

_BUTTON = re.compile(r"(yes|always|no) (\d{1,18})")


def click(bot_id: int, sender_id: str, value: str) -> Click:
    bot = platform_bots()[bot_id]
    contact = admission.find_contact(bot, sender_id)
    person_id = contact.identity.person_id if contact else None
    with translation.override(bot.language_for(current_person(person_id) if person_id else None)):
        try:
            with transaction.atomic():
                person = admission.admitted_person(bot, contact) if contact else None
                if not person or not (button := _BUTTON.fullmatch(value)):
                    raise Refused(_("That approval is not yours to decide."))
                approve = button[1] != "no"
                approvals.answer(int(button[2]), person.pk, approve=approve, remember=button[1] == "always")
        except Refused as refusal:
            return Click(str(refusal))
        text = (
            _("%(person)s approved request %(number)s.")
            if approve
            else _("%(person)s declined request %(number)s.")
        )
        return Click(text % {"person": person.get_full_name(), "number": button[2]}, decided=True)


def left(bot_id: int, chat_id: str, sender_id: str) -> None:
    contact = admission.find_contact(platform_bots()[bot_id], sender_id)
    chat = Chat.objects.filter(route__bot=bot_id, route__external_id=key_of(chat_id), is_group=True).first()
    if chat and contact and contact.identity.person_id:
        chat.members.remove(contact.identity.person_id)
