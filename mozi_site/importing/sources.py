"""Telling which program a folder belongs to, and where that program keeps each thing."""

from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from django.utils.translation import gettext as _

from mozi_site.importing import channels, extensions, notes, providers, schedules, sessions
from mozi_site.importing.found import NANOBOT, NANOBOT_TS, OCTOBOT, OPENMOZI, Found
from mozi_site.importing.reading import Settings, Unusable, document_of, text_of
from tools.apply import Entry

_CONFIGURATIONS = (
    *("config.local.json5", "config.local.json", "config.json5", "config.json"),
    *("config.yaml", "config.yml"),
)
_WORKSPACE = ("AGENTS.md", "SOUL.md", "USER.md", "cron", "mcp.json", "memory", "sessions", "skills")


def read(path: Path, zone: ZoneInfo) -> Found:
    """`path` is the program's folder, or a configuration file in it."""
    if not path.exists():
        raise Unusable(_("There is nothing at %(path)s.") % {"path": path})
    root = path if path.is_dir() else path.parent
    files = [path / name for name in _CONFIGURATIONS] if path.is_dir() else [path]
    config = Settings(next(filter(None, (document_of(file) for file in files if file.is_file())), {}))
    found = Found(_system(config, root), root, zone)
    (_openmozi if found.system == OPENMOZI else _nanobot)(found, config)
    if not any(
        (found.providers, found.bots, found.servers, found.skills, found.tasks, found.notes, found.sessions)
    ):
        nothing = _(
            "%(path)s holds nothing of OpenMozi, nanobot, nanobot-ts or octobot that can be imported."
        ) % {"path": path}
        raise Unusable("\n".join([nothing, *found.left]))
    if untaken := list(config.untaken()):
        found.left.append(_("Settings with no counterpart here: %(names)s.") % {"names": ", ".join(untaken)})
    return found


def _system(config: Settings, root: Path) -> str:
    defaults = config.part("agents").part("defaults")
    workspace = defaults.text("workspace")
    if root.name == ".octobot" or ".octobot" in workspace or "mcp" in config:
        return OCTOBOT
    if "maxIterations" in defaults or (root / "workspace/mcp.json").is_file():
        return NANOBOT_TS
    marks = root.name == ".nanobot" or (root / "workspace").is_dir()
    signs = any(name in config for name in ("agents", "tools", "modelPresets"))
    return NANOBOT if signs or (marks and "agent" not in config) else OPENMOZI


def _openmozi(found: Found, config: Settings) -> None:
    agent, skills = config.part("agent"), config.part("skills")
    provider, model = agent.text("defaultProvider"), agent.text("defaultModel")
    providers.read(found, config.part("providers"), provider)
    if provider or model:
        providers.use(found, model, provider)
    found.agent = _given(
        system_prompt=agent.text("systemPrompt"),
        temperature=agent.take("temperature"),
        max_output_tokens=agent.take("maxTokens"),
    )
    if not agent.flag("enableFunctionCalling", True):
        found.agent["tools"] = {"*": "deny"}
    only, disabled = skills.take("only"), skills.take("disabled") or []
    if not skills.flag("enabled", True):
        found.agent["skills"] = {"only": []}
    elif isinstance(only, list) and only:
        found.agent["skills"] = {"only": [name for name in only if name not in disabled]}
    elif disabled:
        found.agent["skills"] = {"except": disabled}
    channels.read(found, config.part("channels"))
    user = found.folder(skills.text("userDir"), "skills")
    extensions.read_skills(found, [user, found.folder(skills.text("workspaceDir"), ".mozi/skills")])
    schedules.read(found, found.root / "cron/jobs.json")
    notes.read_index(found, found.folder(config.part("memory").text("directory"), "memory") / "index.json")
    sessions.read(found, found.folder(config.part("sessions").text("directory"), "sessions"))


def _nanobot(found: Found, config: Settings) -> None:
    """nanobot-ts and octobot follow its layout."""
    defaults, tools = config.part("agents").part("defaults"), config.part("tools")
    workspace = found.folder(defaults.text("workspace"), "workspace")
    providers.read(found, config.part("providers"))
    _nanobot_agent(found, defaults, config.part("modelPresets"))
    prompts = [
        text_of(path).strip() for name in ("SOUL.md", "AGENTS.md") if (path := workspace / name).is_file()
    ]
    found.agent |= _given(system_prompt="\n\n".join(filter(None, prompts)))
    if not tools.part("exec").flag("enable", True):
        found.agent["tools"] = {"bash": "deny"}
    channels.read(found, config.part("channels"))
    extensions.read_servers(found, tools, "mcpServers")
    extensions.read_servers(found, config.part("mcp"), "servers")
    if (workspace / "mcp.json").is_file():
        extensions.read_servers(found, Settings(document_of(workspace / "mcp.json")), "servers")
    with found.left.of("search_services"):
        search = tools.part("web").part("search")
        kind = search.text("provider") or ("tavily" if found.system == OCTOBOT else "brave")
        if details := _given(api_key=search.text("apiKey"), base_url=search.text("baseUrl")):
            found.search_services.append({"name": kind, "kind": kind, **details})
    extensions.read_skills(found, [workspace / "skills"])
    jobs = workspace / "cron/jobs.json"
    schedules.read(found, jobs if jobs.is_file() else found.root / "cron/jobs.json")
    for name in ("USER.md", "memory/MEMORY.md", "memory/HISTORY.md"):
        notes.read_markdown(found, workspace / name)
    notes.read_history(found, workspace / "memory/history.jsonl")
    for folder in dict.fromkeys([found.root / "sessions", workspace / "sessions"]):
        sessions.read(found, folder)
    others = [path.name for path in sorted(workspace.glob("[!.]*")) if path.name not in _WORKSPACE]
    if others:
        names = ", ".join(others[:20]) + (", …" if others[20:] else "")
        found.left.append(_("Files in %(folder)s: %(names)s.") % {"folder": workspace, "names": names})


def _nanobot_agent(found: Found, defaults: Settings, presets: Settings) -> None:
    preset = defaults.text("modelPreset")
    main = presets.part(preset) if presets.has_part(preset) else defaults

    def setting(*names: str) -> Any:
        default, chosen = defaults.take(*names), main.take(*names)
        return default if chosen is None else chosen

    defaults.take("provider")
    if model := setting("model"):
        providers.use(found, str(model), main.text("provider"), setting("contextWindowTokens"))
    for given in defaults.take("fallbackModels") or ():
        named = presets.part(given) if isinstance(given, str) and presets.has_part(given) else None
        fallback = named or Settings(given if isinstance(given, dict) else {"model": given})
        providers.use(
            found, fallback.text("model"), fallback.text("provider"), fallback.take("contextWindowTokens")
        )
    found.agent = _given(
        temperature=setting("temperature"),
        max_output_tokens=setting("maxTokens"),
        max_steps=setting("maxToolIterations", "maxIterations"),
        reasoning_effort=setting("reasoningEffort"),
    )
    if disabled := defaults.take("disabledSkills"):
        found.agent["skills"] = {"except": disabled}


def _given(**values: Any) -> Entry:
    return {name: value for name, value in values.items() if value not in (None, "")}
