"""The plugin manager. Mozi's apps and plugins extend it alike, through functions marked @hook."""

from collections.abc import Iterable

import pluggy

from tools.base import Tool

hook = pluggy.HookimplMarker("mozi")
hookspec = pluggy.HookspecMarker("mozi")
manager = pluggy.PluginManager("mozi")


class ToolHooks:
    @staticmethod
    @hookspec
    def tools(agent_id: int) -> Iterable[Tool]:
        """The tools that this agent could use. Asked once per configuration, on a database thread."""
        return ()


manager.add_hookspecs(ToolHooks)
