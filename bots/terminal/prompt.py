"""The input line: its history, and its menus of commands and paths."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

_PATH = re.compile(r"(?:^/attach +|(?<![A-Za-z0-9_.])@)(\S*)$")


class History(FileHistory):
    def __init__(self, path: Path, secretive: Collection[str]) -> None:
        """A command of the `secretive` may be given a password, and is not written down."""
        path.touch(mode=0o600)
        super().__init__(path)
        self._secretive = secretive

    def store_string(self, string: str) -> None:
        if "".join(string.lower().split()[:1]).lstrip("/／") not in self._secretive:
            super().store_string(string)


class Menu(Completer):
    def __init__(self, commands: Mapping[str, str]) -> None:
        self._commands = commands
        self._paths = PathCompleter(expanduser=True)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        if path := _PATH.search(typed):
            yield from self._paths.get_completions(Document(path[1]), complete_event)
        elif re.fullmatch(r"/[\w-]*", typed):
            for name in self.matching(typed[1:].lower()):
                yield Completion(f"/{name}", -len(typed), display_meta=self._commands[name])

    def matching(self, word: str) -> list[str]:
        found = [name for name in self._commands if word in name]
        return sorted(found, key=lambda name: (not name.startswith(word), name))
