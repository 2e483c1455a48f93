"""A bot's settings, as mail uses them."""

import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from bots.platforms.errors import Offline, Permanent, PlatformError

TIMEOUT_SECONDS = 60
ADDRESS = re.compile(r"[a-z0-9.!#$&'*+/=?^_`{|}~-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+")


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    starttls: bool  # otherwise TLS from the first byte; there is no third way

    def unreachable(self, error: Exception) -> PlatformError:
        cause = error.__cause__ or error
        if isinstance(cause, ssl.SSLError):
            return Offline(_("The TLS certificate or handshake of %s is not valid.") % self.host)
        return Offline(_("%(host)s cannot be reached (%(cause)s).") % {"host": self.host, "cause": cause})


def _listed(text: str) -> list[str]:
    return [name.removeprefix("@") for name in re.split(r"[\s,;，；、]+", text.lower()) if name]


def _server(settings: Mapping[str, Any], protocol: str) -> Server:
    port, security = settings[f"{protocol}_port"], settings[f"{protocol}_security"]
    starttls = port in (25, 143, 587) if security == "auto" else security == "starttls"
    return Server(settings[f"{protocol}_host"], port, starttls)


class Account:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.address: str = settings["address"]
        self.username: str = settings["username"] or self.address
        self.password: str = settings["password"]
        self.folder: str = settings["folder"]
        self.imap, self.smtp = _server(settings, "imap"), _server(settings, "smtp")
        self.own_addresses = {self.address.lower(), *_listed(settings["aliases"])}
        self.domains, self.authenticators = _listed(settings["domains"]), _listed(settings["authserv_id"])
        self._ca_file = settings["ca_file"]

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """Python's default for mail verifies nothing. It reads files, so ask for it off the loop."""
        try:
            return ssl.create_default_context(cafile=self._ca_file or None)
        except OSError:
            raise Permanent(_("The CA file cannot be read as PEM certificates.")) from None
