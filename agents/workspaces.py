"""A space's folder, as one agent's tools and shell see it."""

from django.conf import settings

from agents.models import Agent
from agents.models.conversation import workspace_folder
from tools.sandbox.options import SandboxOptions
from tools.workspace.local import LocalWorkspace


def space_workspace(space_id: int, agent: Agent) -> LocalWorkspace:
    options = SandboxOptions(
        read_only_paths=_lines(agent.shell_paths),
        extra_path=_lines(agent.shell_bin),
        variables=agent.shell_variables,
        network=agent.shell_network,
        unconfined=agent.shell_unconfined,
        masked=[settings.MOZI_HOME],
    )
    return LocalWorkspace(workspace_folder(space_id), options)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
