"""The commands of `mozi` from their own help, and the slash commands from their registry."""

import argparse
from collections.abc import Iterator

from django.core.management import load_command_class

from agents.slash.registry import registered
from mozi_site.cli import own_commands
from mozi_site.management.reference.markdown import codes, document, table

_DJANGOS = {"help", "version", "verbosity", "settings", "pythonpath", "traceback", "no_color", "force_color"}


def _section(title: str, description: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    rows, verbs = [], []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            verbs = [(verb, action.choices[verb.dest]) for verb in action._choices_actions]
        elif action.dest not in _DJANGOS and action.help != argparse.SUPPRESS:
            value = "" if action.nargs == 0 else str(action.metavar or action.dest.upper())
            name = f"{', '.join(action.option_strings)} {value}".strip()
            words = (action.help or "").replace("%%", "%").rstrip(".")
            rows.append((f"`{name}`", ": ".join(filter(None, [words, codes(action.choices or ())]))))
    yield from (title, description, table(["Argument", "Meaning"], rows), parser.epilog or "")
    for verb, inner in verbs:
        words = verb.help or ""
        yield from _section(f"#{title} {verb.dest}", f"{words[:1].upper()}{words[1:]}.", inner)


def page() -> str:
    blocks = [
        "`mozi` alone lists these, and `mozi --version` prints the version. Django's own commands, such as "
        "`mozi migrate`, work too. A command exits with 0 on success, 1 on failure, 2 for wrong arguments and "
        "130 when interrupted. Messages follow the locale, in English or Simplified Chinese."
    ]
    for name, description in own_commands().items():
        parser = load_command_class("mozi_site", name).create_parser("mozi", name)
        blocks += _section(f"## mozi {name}", description, parser)
    return document("Commands", *blocks)


def slash_page() -> str:
    rows = [(f"`{f'/{c.name} {c.usage}'.strip()}`", c.description) for c in registered().values()]
    return document(
        "Slash commands",
        "These work on every platform. The [terminal](terminal.md#keys-and-commands) and "
        "[plugins](plugins.md#commands) add their own.",
        table(["Command", "Does"], rows),
    )
