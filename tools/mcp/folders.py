from pathlib import Path

from django.conf import settings


def folder_of(space_id: int | None) -> Path:
    """Where a space's stdio servers start. Not its workspace: a server may load code from its folder."""
    return Path(settings.MOZI_HOME, "mcp", str(space_id or "shared"))
