"""Joining a platform identity to an account, and parting them."""

from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.gate import audit
from agents.models import Chat, Conversation, Person
from bots.models import Contact, Identity, Inbound
from bots.outbox import deliveries
from bots.people import admission, merging
from bots.platforms.messages import TO_PERSON


@transaction.atomic
def link(identity: Identity, person: Person) -> None:
    """The caller has proof that one human has both. What they had since their first contact moves to the account."""
    identity = Identity.objects.select_for_update().get(pk=identity.pk)
    earlier = identity.person
    if earlier and earlier != person:
        if not earlier.is_active:
            raise Refused(_("That platform account has been switched off. Ask an admin."), 403)
        if identity.linked or earlier.has_usable_password() or earlier.is_staff or earlier.is_superuser:
            raise Refused(_("That platform account belongs to another person. Unlink it there first."), 409)
        merging.merge(earlier, person, identity.platform)
    identity.person, identity.linked = person, True
    identity.save(update_fields=["person", "linked"])
    details = {"platform": identity.platform, "id": identity.external_id, "was": str(earlier or "")}
    audit.record("identity linked", person, str(identity), None, **details)
    for contact in identity.contacts.select_related("bot", "identity"):
        admission.admitted_person(contact.bot, contact)


@transaction.atomic
def announce(contact: Contact, person: Person) -> None:
    if (
        latest := contact.inbound.filter(state=Inbound.State.LINK, chat__is_group=False)
        .order_by("-pk")
        .first()
    ):
        deliveries.reply(latest, _("This account is now linked to %(person)s.") % {"person": person.username})


@transaction.atomic
def unlink(identity: Identity) -> None:
    """The account keeps everything, and nothing more of it is said in the identity's chats."""
    person = identity.person
    assert person
    for contact in identity.contacts.select_related("bot", "identity"):
        admission.withdraw_grant(contact)
        begun_by_bot = Q(route__bot=contact.bot, route__external_id=TO_PERSON + contact.sender_id)
        chats = Chat.objects.filter(Q(pk__in=contact.inbound.values("chat")) | begun_by_bot)
        person.chats.remove(*chats)
        private = chats.filter(is_group=False)
        deliveries.give_up_in(private, _("The platform account was unlinked."))
        Conversation.objects.filter(person=person, chat__in=private).update(chat=None)
    audit.record(
        "identity unlinked", person, str(identity), platform=identity.platform, id=identity.external_id
    )
    identity.person, identity.linked = None, False
    identity.save(update_fields=["person", "linked"])
