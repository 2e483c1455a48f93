from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class SandboxOptions:
    """What an admin lets one agent's shell see beyond its workspace."""

    read_only_paths: Sequence[str | Path] = ()
    extra_path: Sequence[str | Path] = ()  # put first on PATH, and visible read-only
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # may hold keys
    network: bool = False  # through the guard proxy only
    unconfined: bool = False  # no sandbox at all: a superuser's choice
    masked: Sequence[str | Path] = ()  # hidden even where the workspace or a read-only path contains them
    # Set when the workspace is a person's real folder, which gets no placeholders. This one is then shown beside it.
    space_folder: Path | None = None
