"""Writes docs/commands.md from the commands' own help: python -m mozi_site.management.reference"""

import argparse
import os
from collections.abc import Iterator

import django
from django.core.management import load_command_class

from mozi_site.cli import own_commands

_INTRODUCTION = """# Commands

`mozi` alone lists these, and `mozi --version` prints the version. Django's own commands, such as `mozi migrate`, work too. A command exits with 0 on success, 1 on failure, 2 for wrong arguments and 130 when interrupted. Messages follow the locale, in English or Simplified Chinese.

This page is generated: `python -m mozi_site.management.reference > docs/commands.md`.
"""  # noqa: E501
_DJANGOS = {"help", "version", "verbosity", "settings", "pythonpath", "traceback", "no_color", "force_color"}


def _section(title: str, description: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    yield f"\n{title}\n\n{description}\n"
    rows, verbs = [], []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            verbs = [(verb, action.choices[verb.dest]) for verb in action._choices_actions]
        elif action.dest not in _DJANGOS and action.help != argparse.SUPPRESS:
            value = "" if action.nargs == 0 else str(action.metavar or action.dest.upper())
            choices = ", ".join(f"`{choice}`" for choice in action.choices or ())
            meaning = ": ".join(filter(None, [(action.help or "").replace("%%", "%").rstrip("."), choices]))
            name = f"{', '.join(action.option_strings)} {value}".strip()
            rows.append(
                "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{name}`", meaning)) + " |\n"
            )
    if rows:
        yield from ("\n| Argument | Meaning |\n|---|---|\n", *rows)
    if parser.epilog:
        yield f"\n{parser.epilog}\n"
    for verb, inner in verbs:
        words = verb.help or ""
        yield from _section(f"#{title} {verb.dest}", f"{words[:1].upper()}{words[1:]}.", inner)


def page() -> str:
    parts = [_INTRODUCTION]
    for name, description in own_commands().items():
        parser = load_command_class("mozi_site", name).create_parser("mozi", name)
        parts += _section(f"## mozi {name}", description, parser)
    return "".join(parts)


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mozi_site.settings")
    django.setup()
    print(page(), end="")
