"""Which boards there are, who may use them, and which one a conversation is using."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.models import Conversation, Person
from agents.models.people import current_person
from boards.models import Board
from boards.ssh.target import Target
from tools import configuration
from tools.base import Assessment

STATE = "board"  # in Conversation.state: {"id": ..., "hybrid": ...}, and {} after /disconnect


@dataclass(frozen=True)
class Device:
    """A board with all that a call needs, so that the loop can use it without a query."""

    board: Board
    target: Target
    group_ids: frozenset[int]
    approver_ids: tuple[int, ...]

    @property
    def name(self) -> str:
        return self.board.name

    def admits(self, person: Person) -> bool:
        return person.is_active and (person.is_superuser or not self.group_ids.isdisjoint(person.group_ids))


@dataclass(frozen=True)
class BoardAssessment(Assessment):
    board_id: int = 0
    reserves: bool = False


@configuration.cached
def devices() -> dict[int, Device]:
    return {
        board.pk: device_of(board) for board in Board.objects.prefetch_related("groups", "approvers", "jump")
    }


def device_of(board: Board) -> Device:
    groups, approvers = (sorted(group.pk for group in m2m.all()) for m2m in (board.groups, board.approvers))
    return Device(board, board.target, frozenset(groups), tuple(approvers))


def usable(person_id: int) -> list[Device]:
    person = current_person(person_id)
    return [device for device in devices().values() if device.admits(person)]


def _folded(name: str) -> str:
    return re.sub(r"[\s_\u2010-\u2015-]", "", unicodedata.normalize("NFKC", name).casefold())


def named(person_id: int, name: str) -> Device:
    """The same answer is given for a board that does not exist and for one that this person may not use."""
    own = usable(person_id)
    found = [d for d in own if d.name == name] or [
        d for d in own if _folded(name) == _folded(d.name) or name == d.board.host
    ]
    if len(found) > 1:
        raise Refused(_("That could mean several boards. Give the exact name."))
    if not found:
        raise Refused(_("You have no board of that name. /boards lists yours."), 404)
    return found[0]


def tagged(person_id: int, tag: str) -> list[Device]:
    if found := [d for d in usable(person_id) if tag.strip().lower() in ("*", *d.board.tag_list)]:
        return found
    raise Refused(_("You have no board with that tag. /boards lists yours."), 404)


def by_id(person_id: int, board_id: int) -> Device:
    device = devices().get(board_id)
    if device is None or not device.admits(current_person(person_id)):
        raise Refused(_("That board is no longer open to you. Send /disconnect to leave it."), 403)
    return device


def connection_of(conversation: Conversation) -> dict[str, Any]:
    """A subagent works where its root does."""
    connection: dict[str, Any] = (conversation.root or conversation).state.get(STATE, {})
    return connection


def chosen(conversation: Conversation, name: str = "") -> Device:
    """The board that is named, or else the one in use."""
    if name:
        return named(conversation.person_id, name)
    if connection := connection_of(conversation):
        return by_id(conversation.person_id, connection["id"])
    raise Refused(_("No board is in use. Name one, or send /connect NAME."))
