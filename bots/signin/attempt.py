"""One trip to a sign-in service, and whom the service then vouches for."""

import secrets
from dataclasses import dataclass, field


def _unguessable() -> str:
    return secrets.token_hex(32)  # WeCom allows only letters and digits in a state


@dataclass(frozen=True)
class Attempt:
    """The browser keeps it in a signed cookie, so a stranger who starts one makes the server store nothing."""

    method_id: int
    redirect_uri: str
    next: str
    invitation: str = ""  # the digest of the one being accepted
    person_id: int | None = None  # who is linking their account
    state: str = field(default_factory=_unguessable)
    nonce: str = field(default_factory=_unguessable)
    verifier: str = field(default_factory=_unguessable)


@dataclass(frozen=True)
class Member:
    """Someone in the company's tenant, under the same key as the platform's bots give them."""

    platform: str
    tenant: str
    id: str
    name: str = ""
