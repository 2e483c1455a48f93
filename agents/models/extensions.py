"""What admins add from outside Mozi: MCP servers' tools for an agent, and plugins."""

import shutil
from typing import Any

from django.db import models, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils.translation import gettext_lazy as _

from agents.models.agent import Agent
from agents.models.conversation import Space
from tools import configuration
from tools.models.mcp import McpServer, folder_of
from tools.secrets import SecretMapField
from tools.text import split_list


class McpGrant(models.Model):
    server = models.ForeignKey(McpServer, models.CASCADE, verbose_name=_("MCP server"), related_name="grants")
    agent = models.ForeignKey(Agent, models.CASCADE, verbose_name=_("agent"), related_name="mcp_grants")
    tools = models.CharField(
        _("tools"),
        max_length=4000,
        blank=True,
        help_text=_("Names or patterns, such as: search, read_*. Empty means all."),
    )

    class Meta:
        verbose_name = _("agent's MCP tools")
        verbose_name_plural = _("agents' MCP tools")
        constraints = [models.UniqueConstraint(fields=["server", "agent"], name="one_grant_per_agent")]

    def __str__(self) -> str:
        return f"{self.agent} · {self.server}"

    @property
    def patterns(self) -> list[str]:
        return split_list(self.tools, at_spaces=True)


@receiver(post_delete, sender=Space)
def _remove_server_folders(instance: Space, **_kwargs: Any) -> None:
    folder = folder_of(instance.pk)
    transaction.on_commit(lambda: shutil.rmtree(folder, ignore_errors=True))


class Plugin(models.Model):
    """A plugin that was found on the server. None of its code runs until it is switched on."""

    name = models.CharField(_("name"), max_length=100, unique=True)
    enabled = models.BooleanField(_("switched on"), default=False)
    settings = SecretMapField(_("settings"))
    summary = models.JSONField(default=dict, blank=True, editable=False)  # what loading it showed
    problem = models.TextField(_("problem"), blank=True, editable=False)
    saved_at = models.DateTimeField(auto_now=True)  # each process loads it again when this changes

    class Meta:
        verbose_name = _("plugin")
        verbose_name_plural = _("plugins")
        default_permissions = ()  # it is code on the host, so it is for superusers alone

    def __str__(self) -> str:
        return self.name

    def save(self, **kwargs: Any) -> None:
        self.problem = ""
        super().save(**kwargs)


configuration.watch(McpGrant, Plugin)
