"""The one check on where a connection may go."""

import asyncio
import ipaddress
import socket

from yarl import URL

from tools.models.web import allowed_rules
from tools.net.addresses import is_public
from tools.runtime import db


class NetworkError(OSError):
    """Why an address could not be fetched, in words for a person or a model."""


class Refused(NetworkError):
    def __init__(self) -> None:
        super().__init__("The address is private. An admin can add it under Allowed addresses.")


def web_address(url: str) -> URL:
    try:
        parsed = URL(url.strip())
        if parsed.scheme in ("http", "https") and parsed.raw_host and parsed.port:
            return parsed
    except ValueError:
        pass
    raise NetworkError("Only a whole http:// or https:// address can be opened.")


async def resolve(host: str, port: int, trusted: bool = False) -> list[str]:
    """The host's permitted addresses. Connect to these, never to the name: it may resolve anew."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError, ValueError:
        raise NetworkError("The host name was not found.") from None
    rules = [] if trusted else await db(allowed_rules)
    permitted = []
    for family, _, _, _, (text, *_) in found:
        address = ipaddress.ip_address(text)
        opened = trusted or any(rule.allows(host, address, port) for rule in rules)
        if opened or (is_public(address) and not _is_this_machine(family, str(text))):
            permitted.append(str(text))
    if not permitted:
        raise Refused
    return permitted


def _is_this_machine(family: int, address: str) -> bool:
    """A server's own public address reaches services that its firewall hides from the world."""
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((address, 9))  # picks a route, and sends nothing
            return bool(probe.getsockname()[0] == address)
    except OSError:
        return False
