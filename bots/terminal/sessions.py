"""Who is at the terminal, and in which conversation. This part reads and writes the database itself."""

from dataclasses import dataclass
from typing import Any

from django.utils import translation
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.models import Conversation, Mode, Person
from agents.slash import basics, modes
from agents.slash.registry import Invocation
from bots.terminal import folder
from bots.webchat import access

NAME = "session"  # the key of its name in a conversation's state

POLICIES = {
    "prompt": Mode.DEFAULT,
    "on-request": Mode.DEFAULT,
    "never": Mode.DEFAULT,
    "read-only": Mode.PLAN,
    "workspace-write": Mode.ACCEPT_EDITS,
    "full-access": Mode.YOLO,
}


@dataclass(frozen=True)
class Wish:
    """What the command line asked for."""

    folder: str
    bot: str = ""
    session: str = ""
    latest: bool = False
    model: str = ""
    policy: str = ""


def operator(username: str) -> Person:
    people = Person.objects.filter(is_active=True)
    found = list(people.filter(username=username) if username else people.filter(is_superuser=True))
    if len(found) == 1:
        return found[0]
    if username:
        raise Refused(_("There is no active person named %(name)s.") % {"name": username})
    if not found:
        raise Refused(_("There is no admin yet. Run mozi onboard, or name a person with --user."))
    names = ", ".join(sorted(person.username for person in found))
    raise Refused(_("There are several admins. Choose one with --user: %(names)s.") % {"names": names})


def begin(person: Person, wish: Wish) -> Conversation:
    """Call it in a transaction, so that a wrong model or policy leaves nothing behind."""
    conversation = _earlier(person, wish) or _open(person, wish)
    folder.lend(conversation.pk, wish.folder)
    if wish.model:
        basics.model(Invocation(conversation, person, wish.model))
    # A freer mode lasts for one sitting.
    mode = POLICIES.get(wish.policy) or Mode(min(conversation.mode, Mode.DEFAULT, key=Mode.values.index))
    if mode != conversation.mode:
        modes.set_mode(mode, Invocation(conversation, person, ""))
    return conversation


def _earlier(person: Person, wish: Wish) -> Conversation | None:
    own = access.conversations_of(person).filter(chat__route__external_id__startswith=access.TERMINAL)
    own = (own.filter(chat__route__bot__name=wish.bot) if wish.bot else own).order_by("-updated_at")
    if wish.session:
        return own.filter(**{f"state__{NAME}": wish.session}).first()
    if not wish.latest:
        return None
    if found := own.filter(length__gt=0, **{f"state__{folder.STATE}__folder": wish.folder}).first():
        return found
    raise Refused(_("There is no conversation to continue in this folder. mozi sessions lists the others."))


def _open(person: Person, wish: Wish) -> Conversation:
    if not (bot := wish.bot or next((bot.name for bot in access.bots_for(person)), "")):
        raise Refused(
            _("There is no WebChat bot that %(name)s may use. Run: mozi onboard") % {"name": person}
        )
    state = {"language": translation.get_language()} | ({NAME: wish.session} if wish.session else {})
    return access.open_with(person, bot, in_terminal=True, title=wish.session[:200], state=state)


def discard_if_unused(conversation_id: Any) -> None:
    Conversation.objects.filter(pk=conversation_id, length=0, title="").delete()
