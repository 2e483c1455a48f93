"""The `mozi` command, which is also manage.py. Its own help and version load no Django."""

import ast
import atexit
import gc
import io
import os
import sys
from pathlib import Path
lazy from importlib.metadata import version

lazy from django.core.management import execute_from_command_line

_FOOTER = """
`mozi COMMAND --help` describes one. Django's commands work too, such as
`mozi migrate`; `mozi help --commands` lists them all."""


def own_commands() -> dict[str, str]:
    """Each command's name and help, read from its source without running it."""
    found = {}
    for file in sorted(Path(__file__).parent.glob("management/commands/[!_]*.py")):
        classes = (node for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.ClassDef))
        for statement in next(node for node in classes if node.name == "Command").body:
            match statement:
                case ast.Assign([ast.Name("help")], ast.Constant(str(text))):
                    found[file.stem] = text
    return found


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # or a report could fail in an ASCII or GBK locale
    match sys.argv[1:]:
        case [] | ["-h" | "--help" | "help"]:
            print("Usage: mozi COMMAND [OPTIONS]\n       mozi --version\n")
            for name, text in own_commands().items():
                print(f"  {name:<10}{text.partition('. ')[0].removesuffix('.')}")
            print(_FOOTER)
        case ["--version" | "-V" | "version"]:
            print(f"mozi {version('mozi')}")
        case arguments:
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mozi_site.settings")

            atexit.register(gc.freeze)  # or Python spends 0.2 s collecting what is about to go anyway
            execute_from_command_line(["mozi", *arguments])
