"""Where to connect, and what can go wrong on the way."""

import errno
from dataclasses import dataclass, field

from django.utils.translation import gettext

UNKNOWN_OUTCOME = (
    "Outcome unknown: the link to the board dropped after this had started. It may or may not have taken "
    "effect. Do not repeat it; check, or tell the user"
)


@dataclass(frozen=True)
class Target:
    """Connections are pooled by value, so a changed key or address never reuses an old one."""

    name: str
    host: str
    port: int
    user: str
    host_key: str
    private_key: str = field(default="", repr=False)
    password: str = field(default="", repr=False)  # with a key, its passphrase, which is never sent
    jump: "Target | None" = None


class LinkError(OSError):
    """Nothing was done on the board. `strerror` is English, for a model."""

    def __init__(self, template: str, **values: object) -> None:
        super().__init__(errno.EHOSTUNREACH, template % values)
        self._template, self._values = template, values

    def translated(self) -> str:
        return gettext(self._template) % self._values


class UntrustedHostKey(LinkError):
    target: Target  # the board, or a jump host on the way to it
    offered: str


class LinkDropped(OSError):
    """Something had started, and nobody knows how it ended."""

    def __init__(self, changing: bool = True) -> None:
        super().__init__(errno.ECONNRESET, UNKNOWN_OUTCOME if changing else "The link to the board dropped")
