"""Who sent a mail. Anyone can write a From, and an Authentication-Results too (RFC 8601)."""

import re
from collections.abc import Sequence
from email.headerregistry import Address
from fnmatch import fnmatchcase

from bots.platforms.email.account import ADDRESS
from bots.platforms.email.mime import MAX_HEADER_CHARACTERS, Mail


def claimed_sender(mail: Mail) -> Address | None:
    """With several, the server may have checked another than the one that we would read."""
    senders = mail.addresses("from")
    if len(mail.raw("from")) == len(senders) == 1 and ADDRESS.fullmatch(senders[0].addr_spec.lower()):
        return senders[0]
    return None


def _verdicts(mail: Mail) -> list[str]:
    """The parts of the topmost header: the receiving server adds its own above whatever the sender wrote."""
    header = mail.first("authentication-results").lower()
    if len(header) > MAX_HEADER_CHARACTERS:
        return [""]
    # Servers copy the sender's envelope into it, where quotes could hide a verdict of the sender's making.
    header = re.sub(r'"[^"();\\]*"', "?", header)
    removed = 1
    while removed:
        header, removed = re.subn(r'\([^()"\\]*\)', " ", header)
    return [""] if re.search(r'["()\\]', header) else header.split(";")


def authenticator(mail: Mail) -> str:
    return "".join(_verdicts(mail)[0].split()[:1])


def is_among(name: str, authenticators: Sequence[str]) -> bool:
    return bool(name) and any(fnmatchcase(name, pattern) for pattern in authenticators)


def is_authentic(mail: Mail, address: str, authenticators: Sequence[str]) -> bool:
    if not is_among(authenticator(mail), authenticators):
        return False
    domain = address.rpartition("@")[2]
    results = [dict(re.findall(r"(?<!\S)([\w.-]+)=<?([^\s>]+)", verdict)) for verdict in _verdicts(mail)[1:]]
    if dmarc := [
        result for result in results if result.get("dmarc", "none") not in ("none", "bestguesspass")
    ]:
        return all(result["dmarc"] == "pass" and result.get("header.from") == domain for result in dmarc)
    for result in results:  # the domain has no DMARC record
        signer = result.get("header.d") or result.get("header.i", "").rpartition("@")[2]
        envelope = result.get("smtp.mailfrom") or result.get("smtp.mail")
        if (result.get("dkim"), signer) == ("pass", domain):
            return True
        if result.get("spf") == "pass" and envelope in (address, domain):
            return True
    return False
