"""Slash commands. SSH is imported only by the one that connects."""

import re
from typing import Any

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.conversations import locked, set_state, tell
from agents.errors import Refused
from agents.gate import audit
from agents.gate.discovery import LOADED
from agents.models import Turn
from agents.slash.registry import Command, Invocation
from boards import access, connect_line, reservations
from boards.access import Device
from boards.connect_line import ConnectLine
from boards.listing import boards_for
from tools.runtime import db
lazy from boards import adding, fleet

_DURATION = re.compile(r"(.*?)\s*(?<!\S)(\d{1,5})\s*(m|min|h|d|分钟|小时|天)", re.IGNORECASE)
_MINUTES = {"h": 60, "小时": 60, "d": 1440, "天": 1440}
MAX_MINUTES = 7 * 1440


async def connect(call: Invocation) -> str:
    if not call.arguments:
        return await db(boards, call)
    line = connect_line.parse(call.arguments)
    device = await db(_known, call, line) or await adding.add(call, line)
    if not line.no_verify and (error := (await fleet.refresh([device]))[0]):
        raise Refused(fleet.explain(error), 502)
    await db(_move, call, {"id": device.board.pk, "hybrid": line.hybrid}, "board connected", device.name)
    said = (
        _("Connected to %(board)s. The device and ROS 2 tools use it; files and the shell stay here.")
        if line.hybrid
        else _("Connected to %(board)s. Files and the shell are now on the board, until /disconnect.")
    )
    return said % {"board": device.name} + (" " + _("It has not been probed.") if line.no_verify else "")


def _known(call: Invocation, line: ConnectLine) -> Device | None:
    """The board that is meant, or None for an address that this person may add."""
    if not (line.user or line.port or line.key):
        try:
            return access.named(call.person.pk, line.where)
        except Refused:
            if "." not in line.where or not call.person.has_perm("boards.add_board"):
                raise
    for device in access.usable(call.person.pk) if not line.key else ():
        board = device.board
        if (
            line.where in (board.host, board.name)
            and line.user in ("", board.user)
            and line.port in (None, board.port)
        ):
            return device
    if not call.person.has_perm("boards.add_board"):
        raise Refused(_("Only those who may add boards can connect by address. /boards lists yours."), 403)
    return None


def _move(call: Invocation, connection: dict[str, Any], action: str, name: str) -> None:
    with locked(call.conversation.pk) as conversation:
        # Or a call that is waiting for approval would find itself on another machine.
        if Turn.objects.filter(
            Q(conversation=conversation) | Q(conversation__root=conversation), active=True
        ).exists():
            raise Refused(_("A request is still running or waiting. Send /stop first."), 409)
        set_state(conversation.pk, access.STATE, connection)
        loaded = [
            tool for tool in conversation.state.get(LOADED, ()) if not tool.startswith(("device_", "ros2_"))
        ]
        set_state(conversation.pk, LOADED, loaded or None)
        audit.record(action, call.person, name, conversation)


def disconnect(call: Invocation) -> str:
    if not (connection := access.connection_of(call.conversation)):
        return _("No board is in use.")
    device = access.devices().get(connection["id"])
    _move(call, {}, "board disconnected", device.name if device else "")
    return _("Disconnected. Files and the shell are in your own workspace.")


def boards(call: Invocation) -> str:
    listing = boards_for(call.person, access.connection_of(call.conversation).get("id"))
    if not (call.conversation.chat and call.conversation.chat.is_group):
        return listing
    # Not everyone in a group may know of them.
    return (
        _("I sent you the list in private.")
        if tell(call.person.pk, listing)
        else _("Ask me this in private.")
    )


def reserve(call: Invocation) -> str:
    name, minutes = call.arguments[:200], None
    if timed := _DURATION.fullmatch(name):
        name, minutes = timed[1], int(timed[2]) * _MINUTES.get(timed[3].lower(), 1)
        if not 0 < minutes <= MAX_MINUTES:
            raise Refused(_("A reservation lasts from a minute to seven days."))
    device = access.chosen(call.conversation, name)
    until = timezone.localtime(reservations.reserve(device, call.person, minutes), call.person.zone)
    return _("%(board)s is yours until %(time)s.") % {"board": device.name, "time": f"{until:%Y-%m-%d %H:%M}"}


def release(call: Invocation) -> str:
    device = access.chosen(call.conversation, call.arguments)
    released = reservations.release(device, call.person)
    return (_("%(board)s is free.") if released else _("%(board)s was not reserved.")) % {
        "board": device.name
    }


COMMANDS = [
    Command(
        "connect", gettext_lazy("Work on a board"), connect, connect_line.USAGE, conceal=connect_line.conceal
    ),
    Command("disconnect", gettext_lazy("Leave the board"), disconnect),
    Command("boards", gettext_lazy("List the boards that you may use"), boards),
    Command("reserve", gettext_lazy("Keep others from changing a board"), reserve, "[NAME] [30m|2h|1d]"),
    Command("release", gettext_lazy("End a board's reservation"), release, "[NAME]"),
]
