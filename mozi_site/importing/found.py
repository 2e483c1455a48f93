"""What a source holds, in Mozi's terms. Readers fill it without touching the database."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.skills.bundles import Bundle
from agents.transcript import Part
from mozi_site.apply_file import BadFile
from mozi_site.importing.reading import Unusable
from tools.apply import Entry

OPENMOZI, NANOBOT, NANOBOT_TS, OCTOBOT = "openmozi", "nanobot", "nanobot-ts", "octobot"
_OWN_FOLDER = re.compile(r"(~|/.*)/\.(?:mozi|nanobot|octobot)(?:/|$)")
_LOCAL_CHANNELS = ("cli", "tui", "web", "webchat", "websocket", "webui")


class Omissions(list[str]):
    """What is not carried over, each with its reason."""

    @contextmanager
    def of(self, place: str) -> Iterator[None]:
        """A problem with one entry is listed, and the import goes on without that entry."""
        try:
            yield
        except ValidationError as error:
            self.append(f"{place}: {' '.join(error.messages)}")
        except BadFile as error:
            self.extend(str(error).splitlines())
        except (Unusable, Refused) as error:
            self.append(f"{place}: {error}")


@dataclass(frozen=True)
class Said:
    role: str
    parts: list[Part]
    at: datetime


@dataclass(frozen=True)
class Session:
    key: str  # the channel, and the sender or the chat
    name: str  # tells apart the sessions of one key
    messages: list[Said]
    title: str = ""
    summary: str = ""


@dataclass(frozen=True)
class Note:
    text: str
    tags: list[str]
    at: datetime | None = None
    key: str = ""  # of the session that it was drawn from, if that is known


@dataclass(frozen=True)
class Task:
    fields: Entry  # of a Job
    model: str
    channel: str
    to: str
    was_enabled: bool
    created_at: datetime | None


@dataclass
class Found:
    system: str
    root: Path
    zone: ZoneInfo  # of the machine on which it ran
    providers: dict[str, Entry] = field(default_factory=dict)
    models: list[tuple[str, str]] = field(default_factory=list)  # provider and id, the main one first
    agent: Entry = field(default_factory=dict)
    bots: dict[str, Entry] = field(default_factory=dict)  # by the source's name for the channel
    servers: list[Entry] = field(default_factory=list)
    search_services: list[Entry] = field(default_factory=list)
    skills: dict[str, Bundle] = field(default_factory=dict)
    tasks: list[Task] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    sessions: list[Session] = field(default_factory=list)
    left: Omissions = field(default_factory=Omissions)

    @property
    def needs_owner(self) -> bool:
        keys = [*(note.key for note in self.notes), *(session.key for session in self.sessions)]
        return bool(self.tasks) or any(map(is_owners, keys))

    def folder(self, configured: str, default: str) -> Path:
        """A path within the program's own folder means this copy of it, wherever the copy is now."""
        path = self.root / os.path.expanduser(configured or default)
        if (own := _OWN_FOLDER.match(configured)) and (own[1] == "~" or not path.exists()):
            return self.root / configured[own.end() :]
        if configured and not path.exists():
            self.left.append(_("%(path)s: there is no such folder here.") % {"path": configured})
        return path


def is_owners(key: str) -> bool:
    """Whether it names no sender: it is from the web page or the terminal, or from nowhere."""
    return not key or key.partition(":")[0] in _LOCAL_CHANNELS


def plain_key(key: str) -> str:
    """As file names spell it, which is all that some layouts keep."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", key)
