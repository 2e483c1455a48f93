"""The steps of `mozi onboard`. They validate with the same forms and tests as the pages do."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command
from django.forms import BaseForm
from django.utils.translation import gettext as _

from agents.failures import explain
from agents.gate import audit
from agents.models import Agent, Person, Provider
from agents.models.provider import preset_choices
from agents.wires.presets import PRESETS, Preset
from agents.wires.types import ModelError
from bots.connector import requests
from bots.models import Bot
from bots.platforms.declaration import Field
from bots.platforms.registry import PLATFORMS
from memory.models import MemorySettings
from memory.search.embeddings import embed
from mozi_site import installation
from mozi_site.management import base
from mozi_site.server import running
from mozi_site.setup import AccountForm, ProviderForm
from mozi_site.wizard.questions import Questions, Skipped
from tools import runtime

EARLIER_HOMES = ("~/.mozi", "~/.nanobot")


def _check(form: BaseForm) -> None:
    if not form.is_valid():
        labels = {name: str(field.label) for name, field in form.fields.items()} | {
            "password2": _("Password")
        }
        raise ValidationError(
            {labels.get(name, name): list(errors) for name, errors in form.errors.as_data().items()}
        )


def _key_in_environment(preset: Preset) -> str:
    return next(filter(None, map(os.environ.get, preset.key_variables)), "")


class Wizard:
    def __init__(self, questions: Questions, options: dict[str, Any]) -> None:
        self._ask, self._options = questions, options

    def run(self) -> None:
        steps = {
            _("Admin account"): self._account,
            _("Provider"): self._provider,
            _("Platforms"): self._platforms,
            _("Memory"): self._memory,
            _("Port"): self._port,
        }
        for number, (title, step) in enumerate(steps.items(), 1):
            self._ask.say(f"\n[{number}/{len(steps)}] {title}")
            with suppress(Skipped):
                step()
            if number == 1:  # an import needs an owner for its memories, and may bring the rest
                self._offer_import()
        self._ask.say(
            "\n" + _("Done. mozi start serves WebChat and the bots, and mozi chat talks right here.")
        )

    def _done(self, text: str) -> None:
        self._ask.say(f"✓ {text}")

    def _account(self) -> None:
        admins = list(
            Person.objects.filter(is_superuser=True, is_active=True).values_list("username", flat=True)
        )
        if admins and self._options["admin"] in (None, *admins):
            self._done(_("Admins: %(names)s") % {"names": ", ".join(admins)})
        else:
            self._ask.until_valid(self._create_admin)

    def _create_admin(self) -> None:
        name = self._ask.text(_("Username"), self._options["admin"] or "admin")
        given = os.environ.get("MOZI_ADMIN_PASSWORD", "")
        if not (password := self._ask.secret(_("Password"), given)):
            raise ValidationError(_("Type a password, or set MOZI_ADMIN_PASSWORD."))
        again = password if password == given else self._ask.secret(_("Password again"))
        _check(form := AccountForm({"username": name, "password1": password, "password2": again}))
        form.instance.is_staff = form.instance.is_superuser = True
        audit.record("applied", None, "mozi onboard", changes=[f"people › {form.save().username}: created"])
        self._done(_("Admins: %(names)s") % {"names": name})

    def _offer_import(self) -> None:
        for path in (Path(name).expanduser() for name in EARLIER_HOMES):
            if not path.is_dir() or path.resolve() == settings.MOZI_HOME:
                continue
            if self._ask.confirm(_("Import %(path)s? You see a dry run first.") % {"path": path}):
                try:
                    call_command("import", str(path))
                except CommandError as error:
                    self._ask.say(f"✗ {error}")
            else:
                self._ask.say(_("To import it later, run: mozi import %(path)s") % {"path": path})

    def _provider(self) -> None:
        asked_for = any(self._options[name] for name in ("provider", "model", "base_url"))
        if names := ", ".join(Provider.objects.values_list("name", flat=True)):
            self._done(_("Providers: %(names)s") % {"names": names})
            if Agent.objects.exists() and not (asked_for or self._ask.confirm(_("Add or change one?"))):
                return
        found = next((preset.id for preset in PRESETS.values() if _key_in_environment(preset)), "")
        in_use = Provider.objects.order_by("pk").values_list("preset", flat=True).first()
        default = self._options["provider"] or in_use or found
        self._ask.until_valid(partial(self._add_provider, default), optional=True)

    def _add_provider(self, default: str) -> None:
        labels = dict(preset_choices())
        if not (chosen := self._ask.choose(_("Provider"), labels, default)):
            raise ValidationError(_("Choose a provider, or name one with --provider."))
        preset = PRESETS[chosen]
        stored = Provider.objects.filter(preset=chosen).order_by("pk").first()
        known_address = (stored and stored.base_url) or os.environ.get(preset.url_variable) or preset.base_url
        address = self._ask.text(_("Base URL"), self._options["base_url"] or known_address)
        if stored and address != known_address:
            stored = None  # another service, which must get neither that one's key nor its agents
        key = os.environ.get("MOZI_API_KEY") or (stored and stored.api_key) or _key_in_environment(preset)
        key = self._ask.secret(_("API key"), key)
        first = stored and stored.chat_models.order_by("pk").first()
        model = self._ask.text(
            _("Model"), self._options["model"] or (first.name if first else preset.default_model)
        )
        self._ask.say(_("Testing…"))
        data = {
            "preset": chosen,
            "api_key": key,
            "model": model,
            "base_url": "" if address == preset.base_url else address,
        }
        _check(form := ProviderForm(data))
        provider = stored or form.cleaned_data["provider"]
        provider.api_key = form.cleaned_data["provider"].api_key
        if not stored and (twins := Provider.objects.filter(name__startswith=chosen).count()):
            provider.name = f"{chosen}-{twins + 1}"
        chat_model = installation.add_provider(provider, form.cleaned_data["model"])
        self._done(
            _("%(provider)s works: %(model)s answered.") % {"provider": provider, "model": chat_model.name}
        )
        agent = Agent.objects.earliest("pk")
        question = _("Switch the agent %(agent)s to %(model)s?") % {"agent": agent, "model": chat_model}
        if agent.model != chat_model and self._ask.confirm(question, default=bool(self._options["model"])):
            agent.model = chat_model
            agent.save()
        audit.record("applied", None, "mozi onboard", changes=[f"providers › {provider}: saved"])

    def _agent(self) -> Agent:
        if agent := Agent.objects.order_by("pk").first():
            return agent
        self._ask.say(_("Skipped, because there is no agent yet."))
        raise Skipped

    def _platforms(self) -> None:
        agent = self._agent()
        self._done(_("Bots: %(names)s") % {"names": ", ".join(Bot.objects.values_list("name", flat=True))})
        labels = {platform.id: platform.label for platform in PLATFORMS.values()}
        wanted = list(self._options["platform"] or ())
        while chosen := self._ask.choose(
            _("A platform to connect (Enter for none)"), labels, "".join(wanted[:1])
        ):
            wanted = wanted[1:]
            with suppress(Skipped):
                self._ask.until_valid(partial(self._add_bot, agent, chosen), optional=True)

    def _add_bot(self, agent: Agent, platform: str) -> None:
        bot = Bot.objects.filter(agent=agent, platform=platform).first() or Bot(
            name=f"{agent.name[:40]}-{platform}", agent=agent, platform=platform
        )
        self._ask.say(
            _("The steps on the platform's side are in docs/platforms/%(id)s.md.") % {"id": platform}
        )
        bot.configure({field.name: self._setting(bot, field) for field in bot.declared_fields})
        bot.full_clean()
        self._ask.say(_("Testing…"))
        if problems := runtime.wait_for(requests.check(bot)):
            # Some platforms grant permissions, or verify a callback, only once the bot is running.
            self._ask.say("\n".join(f"! {problem}" for problem in problems))
            if not self._ask.confirm(_("Save it anyway?")):
                raise ValidationError(_("The bot was not saved."))
        bot.save()
        audit.record("applied", None, "mozi onboard", changes=[f"bots › {bot}: saved"])
        self._done(_("Saved the bot %(name)s. Admit its senders in the admin.") % {"name": bot})

    def _setting(self, bot: Bot, field: Field) -> Any:
        known = os.environ.get(field.variable, "").strip() or bot.values[field.name]
        if field.secret:
            return self._ask.secret(field.label, known)
        return self._ask.text(field.label, str(known)) if field.required or field.address else known

    def _memory(self) -> None:
        agent = self._agent()
        chosen = MemorySettings.objects.filter(agent=agent).first() or MemorySettings(agent=agent)
        default = {"yes": True, "no": False, None: chosen.consolidate}[self._options["consolidate"]]
        question = _("Draw memories from finished conversations? It costs one model call for each.")
        chosen.consolidate = self._ask.confirm(question, default)
        chosen.save()
        self._ask.until_valid(partial(self._embeddings, chosen), optional=True)
        self._done(
            _("Memories are searched by meaning too.")
            if chosen.embedding_model
            else _("Memories are searched by their words.")
        )

    def _embeddings(self, chosen: MemorySettings) -> None:
        chosen.refresh_from_db()
        old = f"{chosen.embedding_provider}/{chosen.embedding_model}" if chosen.embedding_model else ""
        label = self._ask.text(
            _("An embedding model as PROVIDER/ID (optional)"), self._options["embedding_model"] or old
        )
        if label == old:
            return
        name, _slash, chosen.embedding_model = label.partition("/")
        chosen.embedding_provider = Provider.objects.filter(name=name).first()
        if not (chosen.embedding_provider and chosen.embedding_model):
            raise ValidationError(_("Write a provider's name, a slash and the model's id."))
        try:
            runtime.wait_for(embed(chosen, ["test"], 30, chosen.agent_id))
        except ModelError as error:
            raise ValidationError(explain(error)) from None
        chosen.save()

    def _port(self) -> None:
        def read() -> int:
            with suppress(ValueError):
                if number := base.port(
                    self._ask.text(_("Port"), str(self._options["port"] or running.saved_port()))
                ):
                    return number
            raise ValidationError(_("A port is a number from 1 to 65535."))

        running.save_port(number := self._ask.until_valid(read))
        self._done(running.local_address("127.0.0.1", number) + "/")
        if os.environ.get("PORT", "") not in ("", str(number)):
            self._ask.say("! " + _("The variable PORT is set, and comes first."))
