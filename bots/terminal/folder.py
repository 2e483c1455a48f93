"""The operator's own folder as a conversation's workspace."""

import errno
import socket
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from django.conf import settings
from django.utils.translation import gettext as _

from agents.conversations import active_turn, locked, set_state
from agents.errors import Refused
from agents.models import Agent, Conversation, Process
from agents.turns.claim import WORKER
from agents.workspaces import space_workspace
from tools.base import ToolError
from tools.sandbox.mounts import SPACE
from tools.workspace.base import MAX_FILE_BYTES, Entry, Found, Search
from tools.workspace.local import LocalWorkspace

STATE = "local_operator"
_KEPT_IN_THE_SPACE = ("attachments/", "outputs/")


class Grant(TypedDict):
    host: str
    folder: str  # empty where the current folder cannot be lent


def lendable(folder: Path) -> str:
    """A mask cannot hide what lies above the workspace, and the root folder would bring /proc and /dev along."""
    return "" if folder.is_relative_to(settings.MOZI_HOME) or folder == folder.parent else str(folder)


def lend(conversation_id: Any, folder: str) -> None:
    """Written straight to the database, so that it takes access to the home. No route does this."""
    grant = Grant(host=socket.gethostname(), folder=folder)
    with locked(conversation_id) as conversation:
        if (old := conversation.state.get(STATE)) != grant:
            if old and active_turn(conversation.pk):  # what it was asked to do there must not happen here
                raise Refused(
                    _("That conversation is still at work in %(folder)s. Carry it on from there.") % old, 409
                )
            set_state(conversation.pk, STATE, grant)
        workers = Process.alive().filter(host=grant["host"], roles__contains="worker")
        here = [worker.pk.hex for worker in workers] if settings.REDIS_URL else []
        if here and conversation.state.get(WORKER) not in here:
            set_state(conversation.pk, WORKER, here[0])


def grant_of(conversation: Conversation) -> Grant | None:
    """A subagent works where its root does."""
    grant: Grant | None = (conversation.root or conversation).state.get(STATE)
    return grant if grant and grant["folder"] else None


def workspace_for(grant: Grant, space_id: int, agent: Agent) -> LentWorkspace:
    if grant["host"] != socket.gethostname() or not Path(grant["folder"]).is_dir():
        raise ToolError(f"This worker cannot reach the folder {grant['folder']} of {grant['host']}.")
    return LentWorkspace(Path(grant["folder"]), space_workspace(space_id, agent))


class LentWorkspace(LocalWorkspace):
    """What Mozi itself saves stays out of the folder: it is in the space, which can be read at /space."""

    def __init__(self, root: Path, space: LocalWorkspace) -> None:
        super().__init__(root, replace(space.sandbox, space_folder=space.root))
        self._space = space

    def normalize(self, path: str) -> str:
        if f"{path}/".startswith(f"{SPACE}/") and not Path(path).is_relative_to(self.root):
            return f"{SPACE}/{self._space.normalize('.' + path.removeprefix(SPACE))}"
        return super().normalize(path)

    async def _in_space(self, path: str) -> str | None:
        """Attachments and long outputs are announced by their paths in the space."""
        path = self.normalize(path)
        if path.startswith(f"{SPACE}/"):
            return path.removeprefix(f"{SPACE}/")
        if path.startswith(_KEPT_IN_THE_SPACE) and not await super().stat(path):
            return path if await self._space.stat(path) else None
        return None

    async def _check_writable(self, path: str) -> None:
        if await self._in_space(path):
            raise PermissionError(errno.EROFS, "A read-only copy; write to another path", path)

    async def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        inner = await self._in_space(path)
        return await (self._space.read(inner, limit) if inner else super().read(path, limit))

    async def stat(self, path: str) -> Entry | None:
        inner = await self._in_space(path)
        return await (self._space.stat(inner) if inner else super().stat(path))

    async def entries(self, path: str = ".") -> list[Entry]:
        inner = await self._in_space(path)
        return await (self._space.entries(inner) if inner else super().entries(path))

    async def search(self, search: Search) -> Found:
        inner = await self._in_space(search.path)
        return await (self._space.search(replace(search, path=inner)) if inner else super().search(search))

    async def write(self, path: str, data: bytes) -> None:
        await self._check_writable(path)
        await super().write(path, data)

    async def delete(self, path: str) -> None:
        await self._check_writable(path)
        await super().delete(path)
