"""Channels, as bots."""

from django.utils.translation import gettext as _

from bots.platforms.registry import PLATFORMS
from mozi_site.importing.found import OPENMOZI, Found
from mozi_site.importing.reading import Settings, Unusable
from tools.apply import Entry

# Where a setting of ours has another name in the sources, beyond its spelling.
_OTHER_NAMES = {
    "dingtalk": {"app_key": "clientId", "app_secret": "clientSecret"},
    "qq": {"app_secret": "clientSecret secret"},
    "email": {"address": "fromAddress", "username": "imapUsername", "password": "imapPassword"},
}
_LARK = "https://open.larksuite.com"


def read(found: Found, channels: Settings) -> None:
    hints = channels.flag("sendToolHints", False)
    for name in channels.names():
        if not channels.has_part(name):
            continue
        channel = channels.part(name)
        enabled = channel.flag("enabled", found.system == OPENMOZI)
        with found.left.of(f"channels › {name}"):
            instances = [Settings(given, channel.place) for given in channel.take("instances") or ()]
            for number, given in enumerate(instances or [channel], 1):
                label = name if number == 1 else f"{name}-{number}"
                with found.left.of(f"channels › {label}"):
                    if entry := _bot(found, name.lower(), given, given.flag("enabled", enabled)):
                        found.bots[label] = entry | {"tool_hints": hints}
                if label not in found.bots:
                    given.discard()


def _bot(found: Found, channel: str, given: Settings, enabled: bool) -> Entry | None:
    platform = PLATFORMS.get("wecom-app" if channel == "wecom" and "corpId" in given else channel)
    if not platform:
        if enabled:
            raise Unusable(_("Mozi has no such platform."))
        return None
    others = _OTHER_NAMES.get(platform.id, {})
    values = {f.name: given.take(f.name, *others.get(f.name, "").split()) for f in platform.fields}
    if platform.id == "email":
        values["address"] = values["address"] or values["username"]
        if given.take("smtpPassword") not in (None, values["password"]):
            found.left.append(_("channels › email: the SMTP password. Mozi signs in to both servers alike."))
        given.take("smtpUsername")
    if platform.id == "feishu" and given.text("domain") == "lark":
        values["api_url"] = _LARK
    if not (enabled or any(values[field.name] for field in platform.fields if field.required)):
        return None
    senders = given.take("allowFrom") or []
    senders = senders if isinstance(senders, list) else [senders]
    if "*" in senders or found.system == OPENMOZI:
        found.left.append(
            _("channels › %(channel)s: being open to everyone. Here a new sender asks an admin for access.")
            % {"channel": channel}
        )
    listed = [sender for sender in senders if sender != "*"]
    values = {name: value for name, value in values.items() if value is not None}
    return values | {"platform": platform.id, "enabled": enabled, "allow_from": listed}
