"""`/connect user@host`, for those who may add boards."""

from pathlib import Path
from urllib.parse import urlencode

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.gate import audit
from agents.slash.registry import Invocation
from boards import access, fleet
from boards.access import Device
from boards.connect_line import ConnectLine
from boards.models import Board
from boards.ssh import keys
from boards.ssh.pool import Link, in_thread
from boards.ssh.target import LinkError, UntrustedHostKey
from tools.documents.errors import DocumentError
from tools.documents.text import decode
from tools.runtime import db

MAX_KEY_BYTES = 2**16


async def add(call: Invocation, line: ConnectLine) -> Device:
    """Store the board once its host key is confirmed. A chat cannot carry its credentials, so it gets a link."""
    board = Board(
        name=line.where.replace(":", "-")[:50],
        host=line.where,
        port=line.port or 22,
        user=line.user or "root",
    )
    if line.key and not call.conversation.state.get("local_operator"):
        raise Refused(
            _("--key reads a file of the server, so it works only in the server's own terminal."), 403
        )
    if line.key:
        board.private_key = await in_thread(_read_key, line.key)
    await db(_validate, board)
    board.host_key = await _offered_key(board)
    names = {"host": board.host, "fingerprint": keys.fingerprint(board.host_key)}
    if not line.key:
        fields = urlencode(
            {name: getattr(board, name) for name in ("name", "host", "port", "user", "host_key")}
        )
        link = f"{settings.PUBLIC_URL}{reverse('admin:boards_board_add')}?{fields}"
        raise Refused(
            _(
                "%(host)s shows the host key %(fingerprint)s. If that is right, [enter its password or key in the "
                "admin](%(link)s), so that it stays out of this chat. Then send the same /connect again."
            )
            % (names | {"link": link})
        )
    if line.host_key != names["fingerprint"]:
        raise Refused(
            _(
                "%(host)s shows the host key %(fingerprint)s. If that is right, add `--host-key %(fingerprint)s`."
            )
            % names
        )
    if not line.no_verify:
        await _try(board)
    return await db(_store, call, board)


def _read_key(path: str) -> str:
    try:
        if (file := Path(path).expanduser()).is_file() and file.stat().st_size <= MAX_KEY_BYTES:
            return decode(file.read_bytes())
    except OSError, ValueError, RuntimeError, DocumentError:
        pass
    raise Refused(_("--key must name a readable private key file."))


def _validate(board: Board) -> None:
    stem, number = board.name, 1
    while Board.objects.filter(name__iexact=board.name).exists():
        board.name = f"{stem}-{(number := number + 1)}"
    try:
        board.full_clean()
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None


async def _offered_key(board: Board) -> str:
    try:
        await in_thread(Link(board.target).session)
    except UntrustedHostKey as error:
        return error.offered
    except LinkError as error:
        raise Refused(fleet.explain(error)) from None
    raise AssertionError("A host with no pinned key was trusted")


async def _try(board: Board) -> None:
    link = Link(board.target)
    try:
        await in_thread(link.session)
    except LinkError as error:
        raise Refused(fleet.explain(error)) from None
    finally:
        await in_thread(link.close)


@transaction.atomic
def _store(call: Invocation, board: Board) -> Device:
    board.save()
    if not call.person.is_superuser:
        board.groups.set(call.person.groups.filter(permissions__codename="add_board"))
    audit.record("board added", call.person, board.name, call.conversation, host=board.host)
    return access.by_id(call.person.pk, board.pk)
