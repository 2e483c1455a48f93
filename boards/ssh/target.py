"""Where to connect, and what can go wrong on the way."""

import errno
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext, gettext_noop

UNKNOWN_OUTCOME = (
    "Outcome unknown: the link to the board dropped after this had started. It may or may not have taken "
    "effect. Do not repeat it; check, or tell the user"
)
_DROPPED = gettext_noop("The link to the board dropped")
_USUAL_CAUSES = (
    _DROPPED,
    gettext_noop("Connection refused"),
    gettext_noop("No route to host"),
    gettext_noop("Network is unreachable"),
    gettext_noop("Name or service not known"),
    gettext_noop("timed out"),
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
    jump: Target | None = None


class LinkError(OSError):
    """Nothing was done on the board. `strerror` is English, for a model."""

    def __init__(self, template: str, **values: object) -> None:
        super().__init__(errno.EHOSTUNREACH, template % values)
        self.problem = {"template": template, **values}


def problem_of(error: OSError) -> dict[str, Any]:
    """The failure in a form that can be stored, and put into each reader's language later."""
    return (
        error.problem if isinstance(error, LinkError) else {"template": "%(cause)s", "cause": error.strerror}
    )


def in_words(problem: dict[str, Any]) -> str:
    cause = {"cause": gettext(problem["cause"])} if problem.get("cause") in _USUAL_CAUSES else {}
    return gettext(problem["template"]) % (problem | cause)


class UntrustedHostKey(LinkError):
    target: Target  # the board, or a jump host on the way to it
    offered: str


class LinkDropped(OSError):
    """Something had started, and nobody knows how it ended."""

    def __init__(self, changing: bool = True) -> None:
        super().__init__(errno.ECONNRESET, UNKNOWN_OUTCOME if changing else _DROPPED)
