"""Invitations. Holding one is as good as setting the person's password, so the same rules apply."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, Permission
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.gate import audit
from agents.models import Conversation, Person, Token
from agents.people import grantable_groups
from bots.models import Invitation

LIFETIME = timedelta(days=7)


def issue(people: Sequence[Person], inviter: Person | None) -> list[str]:
    """The path of a new link for each person; any earlier one is void. Call it in a transaction.

    Unless the inviter is a superuser, these must be people whom they have just created or `may_renew`.
    """
    tokens, expiry = [secrets.token_urlsafe(32) for _person in people], timezone.now() + LIFETIME
    Invitation.objects.bulk_create(
        [
            Invitation(person=person, digest=Token.digest_of(token), invited_by=inviter, expires_at=expiry)
            for person, token in zip(people, tokens, strict=True)
        ],
        update_conflicts=True,
        unique_fields=["person"],
        update_fields=["digest", "invited_by", "expires_at"],
    )
    if people:
        names = [person.username for person in people]
        audit.record("invited", inviter, ", ".join(names), people=names)
    return [reverse("invitation", args=[token]) for token in tokens]


def _may_hand_over(inviter: Person | None, person: Person) -> bool:
    if not person.is_active or (inviter and not inviter.is_active):
        return False
    if inviter is None or inviter.is_superuser:
        return True
    in_use = (
        person.has_usable_password()
        or person.last_login
        or person.identities.exists()
        or person.tokens.exists()
        or Conversation.objects.filter(person=person).exists()
    )
    outranks = (
        person.is_superuser
        or Permission.objects.filter(user=person).exists()
        or person.groups.exclude(pk__in=grantable_groups(inviter)).exists()
    )
    return inviter.has_perm("agents.add_person") and not in_use and not outranks


def may_renew(inviter: Person, person: Person) -> bool:
    own = inviter.is_superuser or Invitation.objects.filter(person=person, invited_by=inviter).exists()
    return own and _may_hand_over(inviter, person)


@transaction.atomic
def invite(
    inviter: Person | None, username: str, name: str = "", groups: Sequence[Group] = ()
) -> dict[Person, str]:
    """Create the person if need be. The caller has checked that the inviter may grant these groups."""
    username = Person.normalize_username(username)
    named = Person.objects.filter
    person = named(username=username).first() or named(username__iexact=username).first()
    if person and not person.is_active:
        raise Refused(_("%(person)s is disabled.") % {"person": person})
    if person and inviter and not may_renew(inviter, person):
        raise Refused(_("%s already has an account. Only a superuser can make a link to it.") % person, 403)
    person = person or Person(username=username, password=make_password(None))
    person.name = name or person.name
    try:
        person.clean_fields()
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None
    person.save()
    person.groups.add(*groups)
    return {person: issue([person], inviter)[0]}


def find(digest: str) -> Invitation:
    """The inviter's rights are checked again, as they and the account may have changed since."""
    invitation = Invitation.objects.filter(digest=digest, expires_at__gt=timezone.now()).first()
    if invitation is None or not _may_hand_over(invitation.invited_by, invitation.person):
        raise _void()
    return invitation


def spend(digest: str) -> Person:
    """Call it in the transaction that hands the account over."""
    person = find(digest).person
    if not Invitation.objects.filter(digest=digest).delete()[0]:
        raise _void()
    audit.record("invitation accepted", person, person.username)
    return person


def _void() -> Refused:
    return Refused(_("This invitation is used, expired or withdrawn. Ask an admin for a new one."), 404)
