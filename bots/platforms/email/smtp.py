"""Writes and sends the bot's mail."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate

import aiosmtplib
from django.utils.translation import gettext as _
from markdown_it import MarkdownIt

from bots.platforms.email.account import TIMEOUT_SECONDS, Account
from bots.platforms.email.parse import digest
from bots.platforms.errors import ChatGone, Permanent, PlatformError, Throttled, Unconfirmed
from bots.platforms.messages import Outgoing

_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable("image")
)
_TABLE = '<table border="1" cellpadding="6" style="border-collapse: collapse">'
# Not every server takes 8 bits. Ids are set raw: a long one that is refolded gets encoded, and threads nowhere.
_POLICY = policy.SMTP.clone(cte_type="7bit")


def _literal(text: str) -> str:
    """Python decodes an encoded word in a header's value, and writes out the line break that it may hold."""
    return " ".join(text.replace("=?", "= ?").split())


def compose(message: Outgoing, account: Account, bot_name: str) -> bytes:
    """To the verified sender alone: never to a Reply-To or a Cc, which would share a private answer."""
    origin, mail = message.origin, EmailMessage(_POLICY)
    subject = _literal(origin.reply.get("subject") or bot_name)
    mail["From"] = Address(bot_name, addr_spec=account.address)
    mail["To"] = origin.chat_id
    mail["Subject"] = subject if re.match(r"(?i)(re|回复|答复)\s*[:：]", subject) else f"Re: {subject}"
    mail["Date"] = formatdate(usegmt=True)
    mail["Auto-Submitted"] = "auto-replied"
    mail["X-Auto-Response-Suppress"] = "All"
    domain = account.address.rpartition("@")[2]
    mail.set_raw("Message-ID", f"<mozi.{message.key}.{origin.thread or digest(message.key)}@{domain}>")
    if references := origin.reply.get("references"):
        mail.set_raw("In-Reply-To", references[-1])
        mail.set_raw("References", "\n ".join(references))
    mail.set_content(message.text)
    if not message.plain:
        mail.add_alternative(_MARKDOWN.render(message.text).replace("<table>", _TABLE), subtype="html")
    for file in message.files:
        # Python cannot attach bytes as a message or a multipart.
        media_type = (
            "application/octet-stream"
            if file.media_type.startswith(("message/", "multipart/"))
            else file.media_type
        )
        maintype, subtype = media_type.split("/", 1)
        mail.add_attachment(file.data, maintype=maintype, subtype=subtype, filename=_literal(file.name))
    return mail.as_bytes(policy=_POLICY.clone(refold_source="none"))


@asynccontextmanager
async def logged_in(account: Account) -> AsyncIterator[aiosmtplib.SMTP]:
    server, tls = account.smtp, await asyncio.to_thread(lambda: account.tls)
    client = aiosmtplib.SMTP(
        hostname=server.host,
        port=server.port,
        use_tls=not server.starttls,
        start_tls=server.starttls,
        tls_context=tls,
        local_hostname=account.address.rpartition("@")[2],
        timeout=TIMEOUT_SECONDS,
    )
    try:
        try:
            await client.connect()
            await client.login(account.username, account.password)
        except aiosmtplib.SMTPAuthenticationError as error:
            raise _refusal(error, _("The SMTP server refused the username and password: %s")) from None
        except (aiosmtplib.SMTPException, OSError) as error:
            raise server.unreachable(error) from None
        yield client
    finally:
        client.close()


async def send(mail: bytes, recipient: str, account: Account) -> None:
    async with logged_in(account) as client:
        try:
            await client.sendmail(account.address, [recipient], mail)
        except aiosmtplib.SMTPRecipientsRefused as error:
            raise _refusal(
                error.recipients[0], _("The SMTP server refused the recipient: %s"), ChatGone
            ) from None
        except aiosmtplib.SMTPResponseException as error:
            raise _refusal(error, _("The SMTP server refused the mail: %s")) from None
        except aiosmtplib.SMTPException, OSError:
            raise Unconfirmed(_("The platform did not answer in time.")) from None


def _refusal(
    error: aiosmtplib.SMTPResponseException, text: str, final: type[Permanent] = Permanent
) -> PlatformError:
    return (final if error.code >= 500 else Throttled)(text % f"{error.code} {error.message}", error.code)
