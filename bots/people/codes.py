"""One-time codes that link a platform identity to an account: made on the web, sent in a chat, confirmed on the web."""

import re
import secrets
import unicodedata
from datetime import timedelta

from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from agents.models import Person
from bots.models import Contact, Inbound, LinkCode

LIFETIME = timedelta(minutes=10)
TRIES_AN_HOUR = 5
_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # nothing that looks like another
_WHOLE = re.compile(r"LINK-[A-Z2-9]{4}-[A-Z2-9]{4}")


def _digest(code: str) -> str:
    return salted_hmac("mozi.link", code, algorithm="sha256").hexdigest()


def issue(person: Person) -> str:
    code = "".join(secrets.choice(_ALPHABET) for _letter in range(8))
    fresh = {"digest": _digest(code), "expires_at": timezone.now() + LIFETIME, "contact": None}
    LinkCode.objects.update_or_create(person=person, defaults=fresh)
    return f"LINK-{code[:4]}-{code[4:]}"


def find_in(text: str) -> str:
    """The code in a message, however a keyboard changed its case or width."""
    found = _WHOLE.search(re.sub("[‐-―]", "-", unicodedata.normalize("NFKC", text[:2000]).upper()))
    return found[0][5:].replace("-", "") if found else ""


def redeem(code: str, contact: Contact, *, in_group: bool) -> str:
    """Offer this sender to the code's owner, and return what to tell the sender. "" once they have been warned."""
    now, matching = timezone.now(), LinkCode.objects.filter(digest=_digest(code), contact=None)
    tries = contact.inbound.filter(state=Inbound.State.LINK, received_at__gt=now - timedelta(hours=1)).count()
    if in_group:
        matching.delete()
    if tries >= TRIES_AN_HOUR:
        return _("Too many codes. Try again in an hour.") if tries == TRIES_AN_HOUR else ""
    if in_group:
        return _("A link code works only in a private chat. This one is now void: get a new one.")
    if not matching.filter(expires_at__gt=now).update(contact=contact, expires_at=now + LIFETIME):
        return _("That code is wrong, used or expired. Get a new one in WebChat, under Linked accounts.")
    return _("Now confirm the link on the page that gave you the code.")


def offered_to(person: Person) -> Contact | None:
    """The sender who sent this person's code, and waits for their confirmation."""
    code = (
        LinkCode.objects.filter(person=person, expires_at__gt=timezone.now())
        .select_related("contact")
        .first()
    )
    return code.contact if code else None
