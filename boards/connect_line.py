"""What follows /connect. A password typed there by mistake is neither stored nor echoed."""

import argparse
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

from django.utils.translation import gettext as _

from agents.errors import Refused

USAGE = "NAME | user@host [--port N] [--hybrid] [--no-verify]"

_ADDRESS = re.compile(r"(?:([\w.-]{1,64})@)?([\w][\w .-]{0,200}|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?")


@dataclass(frozen=True)
class ConnectLine:
    where: str  # a board's name, or a host
    user: str
    port: int | None
    key: str
    host_key: str
    hybrid: bool
    no_verify: bool


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError


def parse(text: str) -> ConnectLine:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("where")
    parser.add_argument("--port", type=int)
    for option in ("--user", "--key", "--host-key"):
        parser.add_argument(option, default="")
    for flag in ("--hybrid", "--no-verify"):
        parser.add_argument(flag, action="store_true")
    with suppress(ValueError):
        # Phones turn two hyphens into a dash.
        given = vars(parser.parse_args(shlex.split(re.sub(r"(?<=\s)[—–]+", "--", text[:2000]))))
        if address := _ADDRESS.fullmatch(given["where"]):
            port = int(address[3]) if address[3] else given["port"]
            user = address[1] or given["user"]
            return replace(ConnectLine(**given), where=address[2].strip("[]"), user=user, port=port)
    raise Refused(
        _(
            "Write `/connect %(usage)s`, with quotes round a name that has spaces. A password never goes in a chat."
        )
        % {"usage": USAGE}
    )


def conceal(text: str) -> str:
    with suppress(Refused):
        if "PRIVATE KEY" not in parse(text).key:
            return text
    return "…" if text else ""
