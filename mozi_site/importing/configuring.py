"""A source's configuration into the database. It adds what is missing, and changes nothing that is here."""

from django.utils.translation import gettext as _

from agents.mcp.apply import add_servers
from agents.models import Agent, ChatModel, Provider
from agents.skills import store
from bots.models import WEBCHAT, Bot
from mozi_site.apply import apply, sections
from mozi_site.importing.found import Found
from mozi_site.importing.reading import Unusable
from mozi_site.importing.report import Report
from tools.apply import Entry
from tools.models import McpServer


def configure(found: Found, name: str, report: Report) -> tuple[Bot, dict[str, Bot]]:
    """The agent's WebChat bot, and the bot of each channel."""
    names = {}
    for theirs, entry in found.providers.items():
        with report.left.of(f"providers › {theirs}"):
            names[theirs] = _provider(found, entry, report)
    if Agent.objects.filter(name=name).exists():
        report.kept.append(f"agents › {name}")
    else:
        main, *fallbacks = _models(found, names, report)
        _add("agents", {"name": name, "model": main, "fallbacks": fallbacks, **found.agent}, report)
    agent = Agent.objects.get(name=name)
    webchat = agent.bots.filter(platform=WEBCHAT).order_by("pk").first()
    if not webchat:
        _add("bots", {"name": name, "agent": name, "platform": WEBCHAT}, report)
    if not (webchat := webchat or agent.bots.filter(platform=WEBCHAT).first()):
        raise Unusable(
            _("Another agent's bot is named %(name)s. Choose another name with --agent.") % {"name": name}
        )
    for channel, entry in found.bots.items():
        with report.left.of(f"channels › {channel}"):
            _add("bots", {"name": f"{name}-{channel}", "agent": name, **entry}, report)
    for entry in found.search_services:
        with report.left.of("search_services"):
            _add("search_services", entry, report)
    _extensions(found, name, report)
    return webchat, {bot.name.removeprefix(f"{name}-"): bot for bot in agent.bots.all()}


def _add(section: str, entry: Entry, report: Report) -> None:
    place = f"{section} › {entry['name']}"
    if sections()[section].find(entry).pk:
        report.kept.append(place)
    else:
        apply({section: [entry]})
        report.added.append(place + (_(" (disabled)") if entry.get("enabled") is False else ""))


def _provider(found: Found, given: Entry, report: Report) -> str:
    """Its name here. One of the same name is used only if it has the same address."""
    entry = {key: value for key, value in given.items() if key != "id"}
    wanted = Provider(preset=entry["preset"], base_url=entry.get("base_url", ""), api_key=entry["api_key"])
    wanted.clean()
    here = Provider.objects.filter(name=entry["name"]).first()
    if here and here.endpoint.base_url != wanted.endpoint.base_url:
        entry["name"] = f"{entry['name']}-{found.system}"
    elif here and here.api_key != wanted.api_key:
        report.left.append(
            _("providers › %(name)s: its key, because the provider here has another.") % {"name": here}
        )
    _add("providers", entry, report)
    have = set(ChatModel.objects.filter(provider__name=entry["name"]).values_list("name", flat=True))
    if missing := [model for model in entry["models"] if str(model["id"]) not in have]:
        apply({"providers": [{"name": entry["name"], "models": missing}]})
    return str(entry["name"])


def _models(found: Found, names: dict[str, str], report: Report) -> list[str]:
    if labels := [f"{names[provider]}/{model}" for provider, model in found.models if provider in names]:
        return labels
    models = ChatModel.objects.order_by("pk")
    if not (model := models.filter(provider__name__in=names.values()).first() or models.first()):
        lacking = _("The source names no model that can be used, and Mozi has none. Add a provider first.")
        raise Unusable("\n".join([lacking, *report.left]))
    report.left.append(
        _("agents › %(agent)s: the source names no model that can be used, so it has %(model)s.")
        % {"agent": report.agent, "model": model}
    )
    return [str(model)]


def _extensions(found: Found, agent: str, report: Report) -> None:
    for entry in found.servers:
        place = f"mcp_servers › {entry['name']}"
        if McpServer.objects.filter(name=entry["name"]).exists():
            report.kept.append(place)
            continue
        with report.left.of(place):
            [server] = add_servers([entry], [agent], stdio=True)
            report.added.append(place + ("" if server.enabled else _(" (disabled)")))
    for bundle in found.skills.values():
        place = f"skills › {bundle.manifest.name}"
        if store.named(bundle.manifest.name):
            report.kept.append(place)
            continue
        with report.left.of(place):
            store.install([bundle], found.system, None)
            report.added.append(place)
