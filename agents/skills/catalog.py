"""Which skills there are: for everyone, for an agent and for a space. A later source overrides an earlier."""

import asyncio
import logging
import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from django.conf import settings
from django.db import Error as DatabaseError
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from agents.models import Agent, Skill
from agents.models.conversation import workspace_folder
from agents.models.skill import slug
from agents.skills import manifest
from agents.skills.folders import Found, Scan
from tools import configuration
from tools.hooks import collect
from tools.runtime import db
from tools.workspace.protected import PROTECTED_FOLDER

log = logging.getLogger(__name__)

BUILT_IN, WORKSPACE = _("built in"), _("workspace")
WATCH_SECONDS = 1
_MAX_SPACES = 2000

_lock = threading.Lock()
_roots: dict[Path, Scan] = {}
_spaces: dict[Path, Scan] = {}


def _root_origins() -> dict[Path, StrOrPromise]:
    """The origins are shown to everyone, so they name no path of the server."""
    return {
        Path(__file__).with_name("builtin"): BUILT_IN,
        Path(settings.USER_SKILLS): "~/.agents/skills",
        Path(settings.MOZI_HOME, "skills"): "MOZI_HOME/skills",
        **{Path(root): f"MOZI_SKILL_PATH: {Path(root).name}" for root in settings.SKILL_PATH},
    }


def _rescan() -> bool:
    """Whether a skill changed since the last look. The first look finds no change: nothing was built on it."""
    changed = False
    with _lock:
        for root, origin in _root_origins().items():
            if (old := _roots.get(root)) is None or old.is_stale():
                _roots[root] = Scan(root, origin, follows_links=True)
                changed |= old is not None and old.skills != _roots[root].skills
    return changed


def refresh() -> None:
    if _rescan():
        configuration.changed()


async def refresh_off_loop() -> None:
    if await asyncio.to_thread(_rescan):
        await db(configuration.changed)


async def watch() -> None:
    """Polls, because file events do not cross network file systems or many container mounts."""
    unannounced = False
    while True:
        unannounced |= await asyncio.to_thread(_rescan)
        try:
            if unannounced:
                await db(configuration.changed)
            unannounced = False
        except DatabaseError as error:
            log.warning("Changed skills wait for the database: %s", error)
        paths = sum(len(scan.stamps) for scan in list(_roots.values()))
        await asyncio.sleep(WATCH_SECONDS + paths / 1000)


def of_row(row: Skill) -> Found:
    read = manifest.parse(row.instructions, row.name)
    read = replace(read, name=row.name, always=read.always or row.always)
    if row.description:
        warnings = tuple(warning for warning in read.warnings if warning is not manifest.NO_DESCRIPTION)
        read = replace(read, description=" ".join(row.description.split()), warnings=warnings)
    if not row.enabled:
        read = replace(read, problem=manifest.SWITCHED_OFF)
    return Found(read, _("admin"), row_id=row.pk)


@configuration.cached
def shared() -> dict[str, Found]:
    """On a database thread."""
    if not _root_origins().keys() <= _roots.keys():
        _rescan()
    on_disk = (skill for root in _root_origins() for skill in _roots[root].skills)
    of_extensions = (skill for root in collect("skill_roots") for skill in Scan(root, BUILT_IN).skills)
    return merged({}, [*of_extensions, *on_disk, *map(of_row, Skill.objects.order_by("pk"))])


def merged(earlier: dict[str, Found], later: Iterable[Found]) -> dict[str, Found]:
    skills = dict(earlier)
    for skill in later:
        if hidden := skills.get(skill.key):
            skill = skill.warned(format_lazy(_("It overrides the one from: {origin}."), origin=hidden.origin))
        skills[skill.key] = skill
    return skills


def of_space(space_id: int) -> list[Found]:
    """It blocks."""
    root = workspace_folder(space_id)
    if (scan := _spaces.get(root)) is None or scan.is_stale():
        if len(_spaces) >= _MAX_SPACES:
            _spaces.clear()
        scan = _spaces[root] = Scan(root, WORKSPACE, PROTECTED_FOLDER)
    return scan.skills


def space_may_have_skills(space_id: int) -> bool:
    """One stat, so that a space without skills costs its turns no thread."""
    root = workspace_folder(space_id)
    if (scan := _spaces.get(root)) and len(scan.stamps) == 1 and not scan.skills:
        return scan.is_stale()
    return os.path.isdir(f"{root}/{PROTECTED_FOLDER}")


def is_chosen(agent: Agent, name: str) -> bool:
    if agent.skill_choice == Agent.SkillChoice.ALL:
        return True
    listed = any(
        fnmatchcase(name.casefold(), pattern.casefold()) if "*" in pattern else slug(name) == slug(pattern)
        for pattern in agent.listed_skills
    )
    return listed == (agent.skill_choice == Agent.SkillChoice.ONLY)
