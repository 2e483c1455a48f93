"""Mozi from another Python program. docs/library.md describes it.

The work is done in a child process, so the program's own Django, logging, signals and event loop are untouched.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mozi_site.library.child import Child, Json, MoziError

__all__ = ["Chat", "Mozi", "MoziError"]

Place = str | os.PathLike[str]


@dataclass(frozen=True)
class Chat:
    _child: Child
    _user: str
    id: str

    def ask(
        self,
        text: str,
        *,
        files: Iterable[Place] = (),
        approve: Callable[[Json], bool] | None = None,
        on_event: Callable[[Json], object] | None = None,
    ) -> str:
        """Run a turn or a slash command, and return the answer. Without `approve`, a call that asks is declined."""

        def hear(event: Json) -> bool | None:
            if on_event:
                on_event(event)
            if event["type"] == "approval":
                return approve is not None and approve(event) is True
            return None

        paths = [os.path.abspath(os.path.expanduser(file)) for file in files]
        return str(self._child.call("ask", hear, user=self._user, chat=self.id, text=text, paths=paths))

    def stop(self) -> None:
        """Stop the turn that another thread is waiting for."""
        self._child.call("stop", user=self._user, chat=self.id)


class Mozi:
    def __init__(self, home: Place | None = None, *, database_url: str = "", redis_url: str = "") -> None:
        # Never inherited: the program's own DATABASE_URL must not be given Mozi's tables.
        environment = {"DATABASE_URL": database_url, "REDIS_URL": redis_url}
        self._child = Child(environment | ({"MOZI_HOME": os.fspath(home)} if home else {}))

    def apply(self, configuration: Mapping[str, Any]) -> list[str]:
        """As `mozi apply` does. Returns what happened to each entry."""
        return list(self._child.call("apply", configuration=dict(configuration)))

    def chat(
        self, user: str, *, bot: str = "", session: str = "", model: str = "", folder: Place | None = None
    ) -> Chat:
        """Open a conversation as this person, or carry on the one that `session` names."""
        place = str(Path(folder).expanduser().resolve()) if folder else ""
        opened = self._child.call("open", user=user, bot=bot, session=session, model=model, place=place)
        return Chat(self._child, user, opened)

    def complete(self, prompt: str, *, user: str, system: str = "", bot: str = "", model: str = "") -> str:
        """One call to the agent's models, with no tools, memory or history, paid for by this person."""
        return str(
            self._child.call("complete", user=user, prompt=prompt, system=system, bot=bot, model=model)
        )

    def close(self) -> None:
        self._child.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
