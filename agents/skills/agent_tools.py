"""The tools with which an agent loads, finds, installs and proposes skills."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any

import yaml
from pydantic import StringConstraints

from agents.models import SkillFile
from agents.models.skill import slug
from agents.skills import bundles, catalog, clawhub, eligibility, folders, listing, manifest, store
from agents.skills.folders import Files, Found
from agents.turns.calls import turn_of
from agents.workspaces import space_workspace
from tools.base import Assessment, Context, Risk, ToolError, tool
from tools.builtin.errors import explained
from tools.runtime import db
from tools.sandbox.mounts import SPACE, WORKSPACE
from tools.text import storable
from tools.workspace.local import LocalWorkspace
from tools.workspace.protected import PROTECTED_FOLDER

# Inside the protected folder, so that the shell can run these copies but cannot change them.
COPIES = f"{PROTECTED_FOLDER}/.shared"
MAX_RESULTS, MAX_LISTED_FILES = 10, 40

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=manifest.MAX_NAME)]
Description = Annotated[str, StringConstraints(strip_whitespace=True, max_length=manifest.MAX_DESCRIPTION)]
Instructions = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100_000)]


def _own_workspace(context: Context) -> LocalWorkspace:
    return space_workspace(context.space_id, turn_of(context).profile.agent)


@tool(risk=Risk.LOW, read_only=True, everyday=True, gives_links=True)
@explained
async def load_skill(context: Context, name: str) -> str:
    """Read a skill, or search by keywords."""
    agent = turn_of(context).profile.agent
    skills = catalog.merged(
        await db(catalog.shared), await asyncio.to_thread(catalog.of_space, context.space_id)
    )
    chosen = {key: skill for key, skill in skills.items() if catalog.is_chosen(agent, skill.name)}
    if not (skill := chosen.get(slug(name))):
        found = await asyncio.to_thread(
            lambda: listing.reports(listing.search(chosen.values(), name)[:MAX_RESULTS], [agent])
        )
        return _matches(found)
    workspace = await context.workspace()
    local = isinstance(workspace, LocalWorkspace)
    if local or skill.manifest.needs == manifest.Needs():
        place = eligibility.sandbox_of(agent)
    else:
        place = await eligibility.probe(workspace, skill.manifest.needs)
    if reasons := await asyncio.to_thread(eligibility.reasons, skill.manifest, place):
        raise ToolError(f"The skill {skill.name} cannot be used here. {' '.join(reasons)}")
    beside = isinstance(workspace, LocalWorkspace) and workspace.sandbox.space_folder
    base, note = await _provide_files(skill, _own_workspace(context), SPACE if beside else WORKSPACE)
    if note and not local:
        note += (
            "\nThey are in the conversation's own workspace, not on the machine that you are connected to."
        )
    body = skill.manifest.body or skill.manifest.description
    return "\n\n".join(
        filter(None, [f"Follow the skill {skill.name}.", note, body.replace("{baseDir}", base)])
    )


def _matches(found: Sequence[listing.Report]) -> str:
    if not found:
        return "No skill has that name or those words. Try others, in English and in the user's language."
    lines = (f"- {r.name}: {r.description[:300]}" + "".join(f" [{why}]" for why in r.reasons) for r in found)
    return "No skill has that name. Load one of these by its name:\n" + "\n".join(lines)


async def _provide_files(skill: Found, workspace: LocalWorkspace, mount: str) -> tuple[str, str]:
    """The skill's folder as the shell sees it, and what to tell the model about its files."""
    links: list[str] = []
    files: Files
    if skill.root:
        files, links = await asyncio.to_thread(folders.files_of, skill.root, skill.path)
    else:
        rows = SkillFile.objects.filter(skill_id=skill.row_id or 0).values_list("path", "data")
        files = await db(lambda: {path: bytes(data) for path, data in rows})
    names = [name for name in files if not manifest.is_manifest(name)]
    path = skill.path if skill.origin is catalog.WORKSPACE else f"{COPIES}/{skill.key}"
    if names and skill.origin is not catalog.WORKSPACE:
        await asyncio.to_thread(folders.put, workspace.folder, path, files)
    base = f"{mount if workspace.confined else workspace.root}/{path}"
    more = f", and {len(names) - MAX_LISTED_FILES} more" if len(names) > MAX_LISTED_FILES else ""
    notes = [f"Its files are in {base}, read-only: {', '.join(names[:MAX_LISTED_FILES])}{more}."] * bool(
        names
    )
    notes += [f"Links were left out: {', '.join(links[:10])}."] * bool(links)
    return base, "\n".join(notes)


@tool(read_only=True)
async def search_clawhub(context: Context, query: str) -> str:
    """Search ClawHub, a public registry, for a skill that is not installed. The query leaves the company."""
    found = await clawhub.search(query)
    return (
        "\n".join(f"- {each.reference} {each.version}: {each.summary}" for each in found)
        or "Nothing matched."
    )


def _check_enabled(context: Context, name: str) -> None:
    if not catalog.is_chosen(turn_of(context).profile.agent, name):
        raise ToolError("An admin has limited this agent to other skills.")


def _written(name: str, description: str, instructions: str, files: dict[str, str] | None) -> Files:
    if not (name and description and instructions):
        raise ToolError("Give a name, a description and instructions, or else from_clawhub alone.")
    others = {bundles.safe_path(path): storable(text).encode() for path, text in (files or {}).items()}
    if any(map(manifest.is_manifest, others)):
        raise ToolError("SKILL.md is made from the instructions. Leave it out of the files.")
    bundles.check_size(name, [len(data) for data in others.values()])
    # Instructions that bring their own frontmatter keep it; the later name and description win.
    head, body = manifest.split(instructions, [])
    head = f"{head.strip()}\n".lstrip()
    naming = yaml.safe_dump({"name": name, "description": description}, allow_unicode=True, sort_keys=False)
    return {**others, manifest.FILE_NAME: storable(f"---\n{head}{naming}---\n\n{body}\n").encode()}


async def _assess_install(context: Context, from_clawhub: str, **written: Any) -> Assessment:
    preview = ""
    if not from_clawhub:
        _written(**written)
        _check_enabled(context, written["name"])
        if await _own_workspace(context).stat(f"{PROTECTED_FOLDER}/{slug(written['name'])}"):
            preview = "This replaces the skill of that name."
    return Assessment(Risk.HIGH, always_ask=True, preview=preview)


@tool(risk=Risk.HIGH, assess=_assess_install)
@explained
async def install_skill(
    context: Context,
    name: Name = "",
    description: Description = "",
    instructions: Instructions = "",
    files: dict[str, str] | None = None,
    from_clawhub: str = "",
) -> str:
    """Save a skill for this user or group only. `description`: when to use it. `instructions`: Markdown, in
    which {baseDir} is its folder. `files`: scripts, by path. Or give only `from_clawhub`, as owner/name."""
    workspace = _own_workspace(context)
    if from_clawhub:
        bundle = await clawhub.download(from_clawhub)
        name, content = bundle.manifest.name, {**bundle.files, manifest.FILE_NAME: bundle.text}
        _check_enabled(context, name)
        if await workspace.stat(f"{PROTECTED_FOLDER}/{slug(name)}"):
            raise ToolError(f"This workspace has a skill named {name} already. Delete its folder first.")
    else:
        content = dict(_written(name, description, instructions, files))
    path = f"{PROTECTED_FOLDER}/{slug(name)}"
    await asyncio.to_thread(folders.put, workspace.folder, path, content, keep_others=files is None)
    read = manifest.read(content[manifest.FILE_NAME], name)
    reasons = await asyncio.to_thread(
        eligibility.reasons, read, eligibility.sandbox_of(turn_of(context).profile.agent)
    )
    return " ".join([f"Installed {name} in {path}.", *reasons, *map(str, read.warnings)])


async def _assess_proposal(context: Context, name: str, description: str, instructions: str) -> Assessment:
    if not (name and description and instructions):
        raise ToolError("Give a name, a description and instructions.")
    return Assessment(Risk.HIGH, always_ask=True)  # its text leaves the space


@tool(risk=Risk.HIGH, assess=_assess_proposal)
async def propose_skill(
    context: Context, name: Name, description: Description, instructions: Instructions
) -> str:
    """Propose a procedure that worked as a skill for the whole company. An admin reviews it first.
    Leave out private details and secrets."""
    turn, texts = turn_of(context), [storable(text) for text in (name, description, instructions)]
    await turn.write(lambda _conversation, _turn: store.propose(turn.person, *texts))
    return "Proposed. The user will be told what the admin decides."
