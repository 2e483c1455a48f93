"""Changing several files as one: a failure, or a crash of the server, leaves all of them as they were."""

import asyncio
import hashlib
import os
import pickle
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from tools.base import Context
from tools.documents.editing import Change
from tools.workspace.base import Workspace

KEEP_SECONDS = 30 * 86400  # for the journal of a turn that was never resumed

Journal = list[tuple[str, bytes | None, str]]  # each path, its old content, and the digest of its new


async def content(workspace: Workspace, path: str) -> bytes | None:
    return await workspace.read(path) if await workspace.stat(path) else None


async def make(context: Context, changes: Sequence[Change]) -> None:
    workspace = await context.workspace()
    if len(changes) == 1:
        await _put(workspace, changes[0].path, changes[0].new)
        return
    file = _journal_file(context)
    await asyncio.to_thread(_keep, file, changes)
    done: list[Change] = []
    try:
        # Deletions go last, so that a crash in the middle of a move loses nothing.
        for change in sorted(changes, key=lambda change: change.new is None):
            await _put(workspace, change.path, change.new)
            done.append(change)
    except OSError:
        for change in reversed(done):
            await _put(workspace, change.path, change.old)
        await asyncio.to_thread(file.unlink, missing_ok=True)
        raise
    await asyncio.to_thread(file.unlink, missing_ok=True)


async def undo(context: Context) -> bool:
    """Put back what an interrupted `make` wrote, but no file that has changed since. True if all are as before."""
    file = _journal_file(context)
    try:
        journal: Journal = pickle.loads(await asyncio.to_thread(file.read_bytes))
    except FileNotFoundError:
        return False
    workspace, whole = await context.workspace(), True
    # Files that it created go last, as deletions do in `make`.
    for path, old, written in sorted(journal, key=lambda line: line[1] is None):
        now = await content(workspace, path)
        if await asyncio.to_thread(_digest, now) == written:
            await _put(workspace, path, old)
        elif now != old:
            whole = False
    await asyncio.to_thread(file.unlink, missing_ok=True)
    return whole


async def _put(workspace: Workspace, path: str, data: bytes | None) -> None:
    await (workspace.delete(path) if data is None else workspace.write(path, data))


def _digest(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()


def _journal_file(context: Context) -> Path:
    # Outside the workspace: a journal that the shell could write would get round the gate.
    name = _digest(f"{context.conversation_id}/{context.call_id}".encode())
    return Path(settings.MOZI_HOME) / "undo" / name


def _keep(file: Path, changes: Sequence[Change]) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for other in file.parent.iterdir():
        with suppress(FileNotFoundError):
            if other.stat().st_mtime < time.time() - KEEP_SECONDS:
                other.unlink()
    journal: Journal = [(change.path, change.old, _digest(change.new)) for change in changes]
    draft = file.with_suffix(".draft")
    with draft.open("wb") as stream:
        pickle.dump(journal, stream)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)
