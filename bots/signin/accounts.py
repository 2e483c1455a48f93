"""Whose account a member of the tenant gets. Only the identity decides, never a name or an email address."""

from django.db import transaction
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.gate import audit
from agents.models import Person
from bots.models import Contact, Identity, SignInMethod
from bots.models.columns import key_of
from bots.people import admission, linking
from bots.signin import invitations
from bots.signin.attempt import Member


def _identity(member: Member) -> Identity:
    identity, _created = Identity.objects.select_for_update().get_or_create(
        platform=member.platform, tenant=key_of(member.tenant), external_id=key_of(member.id)
    )
    admission.rename(identity, member.name)
    return identity


@transaction.atomic
def sign_in(method: SignInMethod, member: Member) -> Person:
    identity = _identity(member)
    if identity.person and not identity.person.is_active:
        raise Refused(_("Your account has been switched off. Ask an admin."), 403)
    if identity.person and identity.linked:
        return identity.person
    # Someone whom one bot has admitted has no account yet: an account opens every agent that has no groups.
    if not method.create_accounts or identity.contacts.filter(standing=Contact.Standing.BLOCKED).exists():
        raise Refused(_("You have no account here yet. Ask an admin for an invitation."), 403)
    person = admission.person_of(identity)
    # A group may have gained permissions since it was chosen.
    person.groups.add(*method.groups.filter(permissions=None))
    linking.link(identity, person)
    audit.record("account created", person, method.name)
    return Person.objects.get(pk=person.pk)


@transaction.atomic
def attach(member: Member, person: Person) -> None:
    linking.link(_identity(member), person)


@transaction.atomic
def accept_invitation(member: Member, digest: str) -> Person:
    person = invitations.spend(digest)
    attach(member, person)
    return person


def check_other_way_in(person: Person, leaving: Identity) -> None:
    """Unlinking must not lock a person out of their own conversations and memories."""
    platforms = {method.platform for method in SignInMethod.objects.filter(enabled=True)}
    others = person.identities.filter(platform__in=platforms, linked=True).exclude(pk=leaving.pk)
    if leaving.platform in platforms and not (person.has_usable_password() or others.exists()):
        raise Refused(_("That is your only way to log in, so it stays linked."), 409)
