"""Where plugins are found. Looking for them runs none of their code."""

import importlib
import importlib.util
import sys
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType

from django.conf import settings

GROUP = "mozi.plugins"


@dataclass(frozen=True)
class Package:
    entry: EntryPoint

    def __str__(self) -> str:
        package = self.entry.dist
        return f"{package.name} {package.version}" if package else self.entry.value

    def load(self) -> ModuleType:
        return importlib.import_module(self.entry.module)


@dataclass(frozen=True)
class Folder:
    name: str
    file: Path

    def __str__(self) -> str:
        return str(self.file)

    def load(self) -> ModuleType:
        """Afresh each time, so that saving the plugin in the admin picks up changed code."""
        name = f"mozi_plugin_{self.name.replace('.', '_')}"
        for stale in [known for known in list(sys.modules) if known.partition(".")[0] == name]:
            del sys.modules[stale]
        spec = importlib.util.spec_from_file_location(name, self.file)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def find() -> dict[str, Package | Folder]:
    importlib.invalidate_caches()  # a package may have been installed since the server started
    root = Path(settings.MOZI_HOME, "plugins")
    files = {file.stem: file for file in root.glob("[!._]*.py")}
    files |= {file.parent.name: file for file in root.glob("[!._]*/__init__.py")}
    found: dict[str, Package | Folder] = {name: Folder(name, file) for name, file in files.items()}
    found |= {entry.name: Package(entry) for entry in entry_points(group=GROUP)}
    return {name: source for name, source in found.items() if len(name) <= 100}
