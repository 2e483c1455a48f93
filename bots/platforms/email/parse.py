"""A mail as a message: from whom, in which thread, and whether it may be answered at all."""

import asyncio
import hashlib
import logging
import re
from dataclasses import replace

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from bots.platforms.email import authentication
from bots.platforms.email.account import Account
from bots.platforms.email.content import OWN_ID, with_content
from bots.platforms.email.mailbox import MAX_MAIL_BYTES
from bots.platforms.email.mime import Mail
from bots.platforms.messages import Incoming, Sender
from tools.sandbox.isolated import isolated_if_large

log = logging.getLogger(__name__)

# Whatever a mail claims, until that is proved it touches nobody's identity or chat.
UNVERIFIED = "unverified"
_NO_REPLY = re.compile(
    r"(?:.*[._+-])?(?:no[._-]?reply|do[._-]?not[._-]?reply|mailer-daemon|postmaster|bounces?)(?:[._+-].*)?"
)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


async def parse(raw: bytes, whole: bool, place: dict[str, int], account: Account) -> Incoming:
    """`place` is the mailbox's UIDVALIDITY and the mail's UID."""
    unverified = Incoming("{validity}.{uid}".format(**place), UNVERIFIED, Sender(UNVERIFIED))
    try:
        message = await asyncio.to_thread(_addressed, raw, unverified, account)
    except Exception as error:  # noqa: BLE001 - one bad mail must not block the mailbox
        log.warning("A mail's headers cannot be read: %r", error)
        return replace(unverified, ignore=_("Its headers cannot be read."))
    if message.ignore:
        return message
    if not whole:
        return replace(message, problem=_("A mail can be at most %s.") % filesizeformat(MAX_MAIL_BYTES))
    try:
        return await isolated_if_large(len(raw), with_content, message, raw, place)
    except Exception as error:  # noqa: BLE001 - one bad mail must not block the mailbox
        log.warning("A mail cannot be read: %r", error)
        return replace(
            message, problem=_("This mail is too large or too tangled to read. Send it as plain text.")
        )


def _addressed(raw: bytes, unverified: Incoming, account: Account) -> Incoming:
    mail = Mail(raw, headers_only=True)
    if not (author := authentication.claimed_sender(mail)):
        return replace(unverified, ignore=_("It does not name exactly one sender."))
    address = author.addr_spec.lower()
    if reason := _why_ignored(mail, address, account):
        return replace(unverified, ignore=f"{address}: {reason}")
    own_id = mail.ids("message-id")[:1]
    earlier = list(dict.fromkeys([*mail.ids("references"), *mail.ids("in-reply-to")]))
    chain = [*earlier, *own_id]
    # Our own ids name their thread, for programs that keep only In-Reply-To.
    named = next((found[1] for message_id in earlier if (found := OWN_ID.match(message_id))), "")
    return Incoming(
        f"{address} {own_id[0]}" if own_id else unverified.id,
        address,
        Sender(address, name=author.display_name, insider=address.rpartition("@")[2] in account.domains),
        thread=named or digest(chain[0] if chain else unverified.id),
        reply={"subject": mail.subject[:200], "references": [*chain[:1], *chain[1:][-9:]]},
    )


def _why_ignored(mail: Mail, address: str, account: Account) -> str:
    if address in account.own_addresses:
        return _("It came from the bot's own address.")
    if (
        not re.match(r"no\b|$", mail.first("auto-submitted").lower())
        or mail.first("precedence").lower() in ("bulk", "list", "junk", "auto_reply")
        or any(
            mail.raw(name)
            for name in ("list-id", "list-unsubscribe", "x-autoreply", "x-autorespond", "x-qq-auto-reply")
        )
        or mail.first("return-path") == "<>"
        or mail.first("content-type").lower().startswith("multipart/report")
        or _NO_REPLY.fullmatch(address.rpartition("@")[0][:100])
    ):
        return _("It was sent automatically.")
    if not authentication.is_authentic(mail, address, account.authenticators):
        return _("The receiving server did not confirm this sender.")
    # A signature stays valid when whoever received the mail passes it on.
    if account.own_addresses.isdisjoint(
        to.addr_spec.lower() for name in ("to", "cc") for to in mail.addresses(name)
    ):
        return _("It does not name the bot in To or Cc.")
    if len(mail.raw("to")) > 1 or len(mail.raw("cc")) > 1:
        return _("Its headers cannot be read.")
    return ""
