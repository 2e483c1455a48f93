"""Bringing an installation from an empty home to its first bot."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.utils.translation import gettext as _
from filelock import FileLock

from agents.errors import Refused
from agents.models import Agent, ChatModel, Provider
from agents.probe import probe
from agents.wires.presets import PRESETS
from bots.models import WEBCHAT, Bot
from mozi_site.server import running
from tools import runtime
from tools.hooks import manager

log = logging.getLogger(__name__)

_ADVISORY_LOCK = int.from_bytes(b"mozi")


@contextmanager
def _alone() -> Iterator[None]:
    """Processes that start together take turns, also from different machines."""
    with FileLock(settings.MOZI_HOME / "prepare.lock"):
        if connection.vendor != "postgresql":
            yield
            return
        holder = connection.copy()
        with holder.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
            try:
                yield
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_ADVISORY_LOCK])
        holder.close()


def is_new() -> bool:
    return not MigrationRecorder(connection).has_table()


def is_current() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def migrate(*, under_servers: bool = False) -> None:
    """After an upgrade, a command that only looks must not change the tables under the earlier release."""
    with _alone():
        if is_current():
            return
        if not under_servers and running.servers():
            raise Refused(_("Mozi has been upgraded since its server started. Run: mozi restart"))
        call_command("migrate", verbosity=0, skip_checks=True)


def prepare(*, under_servers: bool = True) -> None:
    migrate(under_servers=under_servers)
    with _alone():
        # Reading the providers also shows at once whether the key is the one that encrypted them.
        if not list(Provider.objects.all()):
            _seed_providers()
        manager.hook.prepare_installation()


def _seed_providers() -> None:
    used: set[str] = set()
    for preset in PRESETS.values():
        variable = next((name for name in preset.key_variables if os.environ.get(name, "").strip()), "")
        address = os.environ.get(preset.url_variable, "").strip()
        if variable in used or not (variable or (address and not preset.needs_key)):
            continue
        used.update(filter(None, [variable]))
        provider = Provider(
            name=preset.id, preset=preset.id, api_key=os.environ.get(variable, ""), base_url=address
        )
        try:
            provider.full_clean()
        except ValidationError as error:
            log.warning("%s is not used: %s", variable or preset.url_variable, " ".join(error.messages))
            continue
        if model := preset.default_model or runtime.wait_for(probe(provider.endpoint)).answered:
            add_provider(provider, model)
            log.info("Added the provider %s from %s", provider, variable or preset.url_variable)
        else:
            log.warning("%s is not used: no model answered there", variable or preset.url_variable)


@transaction.atomic
def add_provider(provider: Provider, model: str) -> ChatModel:
    """Save a provider. The first one also gets an agent and a WebChat bot."""
    provider.save()
    chat_model = ChatModel.objects.get_or_create(provider=provider, name=model)[0]
    if not Agent.objects.exists():
        Bot.objects.create(
            name="mozi", platform=WEBCHAT, agent=Agent.objects.create(name="mozi", model=chat_model)
        )
    return chat_model
