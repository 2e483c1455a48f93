"""Who may talk to a bot, and the person whom a sender is."""

import re
import secrets
import unicodedata
from datetime import timedelta

from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agents.gate import audit
from agents.models import Agent, Chat, Person
from agents.models.people import current_person
from agents.profile import profile_of
from bots.models import Bot, Contact, Identity, Inbound
from bots.models.columns import key_of, one_line
from bots.outbox import deliveries
from bots.platforms.messages import Sender
from tools import rows

Standing = Contact.Standing
RETELL_AFTER = timedelta(hours=1)  # so that a stranger cannot make the bot spend its platform's allowance


_CONTACT = rows.Select(Contact, "bot_id = %s AND sender_id = %s")
_IDENTITY = rows.Select(Identity, "id = %s")


def find_contact(bot: Bot, sender_id: str) -> Contact | None:
    if contact := _CONTACT.first(bot.pk, key_of(sender_id)):
        contact.identity = _IDENTITY(contact.identity_id)[0]
    return contact


def contact_for(bot: Bot, sender: Sender) -> Contact:
    aliases = [key_of(alias) for alias in sender.aliases if alias]
    if not (contact := find_contact(bot, sender.id)):
        identity, _created = Identity.objects.get_or_create(
            platform=bot.platform,
            tenant=key_of(sender.tenant),
            external_id=key_of(sender.shared_id or sender.id),
        )
        contact, _created = Contact.objects.get_or_create(
            bot=bot, sender_id=key_of(sender.id), defaults={"identity": identity}
        )
    if (contact.aliases, contact.insider) != (aliases, sender.insider):
        rows.update(contact, aliases=aliases, insider=sender.insider)
    rename(contact.identity, sender.name)
    return contact


def rename(identity: Identity, name: str) -> None:
    """The person keeps the name that they came with: approvers read it, and a sender can call themselves anything."""
    if (name := one_line(name, 150)) and name != identity.name:
        was_nameless = not identity.name
        rows.update(identity, name=name)
        if was_nameless and identity.person_id:  # some platforms give the name only when it is asked for
            made_up = rf"^{identity.platform}-[0-9a-f]{{8}}$"
            newcomer = Person.objects.filter(pk=identity.person_id, username__regex=made_up, name="")
            newcomer.update(username=_username_for(identity))


def is_invited(bot: Bot, contact: Contact) -> bool:
    """Listed or admitted, which also gives them the agent."""
    listed = not bot.listed_set.isdisjoint([contact.sender_id, *contact.aliases])
    return contact.standing == Standing.ADMITTED or (listed and contact.standing != Standing.BLOCKED)


def is_barred(contact: Contact) -> bool:
    person_id = contact.identity.person_id
    return contact.standing == Standing.BLOCKED or bool(person_id and not current_person(person_id).is_active)


def _may_talk(bot: Bot, contact: Contact) -> bool:
    has_account = bool(contact.identity.linked and contact.identity.person_id)
    return contact.standing != Standing.BLOCKED and (
        is_invited(bot, contact)
        or (bot.access == Bot.Access.ORGANISATION and contact.insider)
        or (bot.access != Bot.Access.LISTED and has_account)
    )


def admitted_person(bot: Bot, contact: Contact) -> Person | None:
    """The person whom this sender is, if they may use the bot now. Call it in a transaction."""
    if is_barred(contact) or not _may_talk(bot, contact):
        return None
    person = person_of(contact.identity)
    if not profile_of(bot.agent_id).admits(person):
        if not is_invited(bot, contact):
            return None
        _grant(bot, contact, person)
    if contact.standing == Standing.REQUESTED:
        rows.update(contact, standing=Standing.NONE)
    return person


def person_of(identity: Identity) -> Person:
    if not identity.person_id:
        identity.person_id = Identity.objects.select_for_update().get(pk=identity.pk).person_id
    if not identity.person_id:
        person = Person(username=_username_for(identity), name=identity.name)
        person.set_unusable_password()
        rows.insert(person)  # no cache holds them yet, and `save` would end everyone's
        rows.update(identity, person_id=person.pk, linked=False)
        identity.person = person
    assert identity.person_id
    return current_person(identity.person_id)


def _username_for(identity: Identity) -> str:
    """The random part keeps it from being anyone else's. The name makes the audit log and the bill readable."""
    name = re.sub(r"\W", "", unicodedata.normalize("NFKC", identity.name))[:20]
    return f"{identity.platform}-{secrets.token_hex(4)}-{name}".rstrip("-")


def _grant(bot: Bot, contact: Contact, person: Person) -> None:
    Agent.objects.get(pk=bot.agent_id).people.add(person)
    rows.update(contact, granted_id=bot.agent_id)


def enforce(bot: Bot) -> None:
    """Whoever may no longer talk loses what the bot gave them: its agent, and their place in its chats."""
    known = list(bot.contacts.filter(identity__person__isnull=False).select_related("identity"))
    for contact in known:
        if contact.granted_id and (contact.granted_id != bot.agent_id or not is_invited(bot, contact)):
            withdraw_grant(contact)
    staying = {contact.identity.person_id for contact in known if _may_talk(bot, contact)}
    leaving = {contact.identity.person_id for contact in known} - staying
    Chat.members.through.objects.filter(chat__route__bot=bot, person__in=leaving).delete()


def withdraw_grant(contact: Contact) -> None:
    agent_id, person_id = contact.granted_id, contact.identity.person_id
    Contact.objects.filter(pk=contact.pk).update(granted=None)
    contact.granted = None
    if agent_id and person_id:
        others = Contact.objects.filter(identity__person=person_id, bot__agent=agent_id).exclude(
            pk=contact.pk
        )
        if heir := next(
            (other for other in others.select_related("bot") if is_invited(other.bot, other)), None
        ):
            Contact.objects.filter(pk=heir.pk).update(granted=agent_id)
        else:
            Agent.objects.get(pk=agent_id).people.remove(person_id)


def turn_away(bot: Bot, contact: Contact, inbound: Inbound) -> str:
    """Record the request for the admins, tell the sender now and then, and return the reason."""
    if is_barred(contact):
        reason = _("Your access to this bot has been switched off.")
    else:
        rows.update(contact, standing=Standing.REQUESTED)
        if bot.access == Bot.Access.LISTED:
            reason = _("This bot talks only to the people whom an admin has listed.")
        else:
            reason = _("Access has been requested for you. You will be told when an admin has admitted you.")
    now = timezone.now()
    if contact.standing != Standing.BLOCKED and (not contact.told_at or now - contact.told_at > RETELL_AFTER):
        Contact.objects.filter(pk=contact.pk).update(told_at=now)
        deliveries.reply(inbound, reason)
    return reason


@transaction.atomic
def decide(contact: Contact, standing: str, admin: Person) -> None:
    """An admin admits or blocks a sender, or leaves them to the bot's rules."""
    asked, bot = contact.standing == Standing.REQUESTED, contact.bot
    contact.standing, contact.told_at = standing, None
    contact.save(update_fields=["standing", "told_at"])
    audit.record(f"sender {standing}", admin, str(contact), bot=bot.name, sender=contact.sender_id)
    enforce(bot)
    if standing == Standing.ADMITTED and (person := admitted_person(bot, contact)) and asked:
        latest = (
            contact.inbound.filter(state=Inbound.State.REFUSED, chat__isnull=False).order_by("-pk").first()
        )
        if latest:
            with translation.override(bot.language_for(person, latest.reason)):
                deliveries.reply(latest, _("An admin has admitted you. Please send your message again."))
