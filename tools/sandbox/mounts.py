"""What a sandboxed command can see, as bubblewrap arguments."""

import errno
import functools
import importlib.util
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tools.sandbox import limits
from tools.sandbox.options import SandboxOptions
from tools.workspace.folder import Folder
from tools.workspace.protected import PROTECTED_FILES, PROTECTED_FOLDER

WORKSPACE = "/workspace"
SPACE = "/space"
MATPLOTLIBRC = "/etc/matplotlibrc"
SHARED_DATA = "/run/share"

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64")
_SETTINGS = ("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache", "/etc/localtime")
_CERTIFICATES = ("/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates")


@functools.cache
def _base() -> tuple[list[str], list[tuple[Path, Path]]]:
    """The arguments that never change, and the (source, place) of what every sandbox can read."""
    size = str(limits.TEMPORARY_BYTES)
    arguments = ["--proc", "/proc", "--dev", "/dev"]
    arguments += ["--size", size, "--tmpfs", "/tmp", "--size", size, "--tmpfs", "/dev/shm"]
    paths = list(_SETTINGS)
    for path in _SYSTEM:
        if os.path.islink(path):
            arguments += ["--symlink", os.readlink(path), path]
        else:
            paths.append(path)
    pythons = {sys.prefix, sys.base_prefix}
    with suppress(OSError):  # a virtual environment may reach its Python through a linked folder
        pythons.add(os.path.dirname(os.path.dirname(os.readlink(sys.executable))))
    paths += [p for p in pythons if p.count("/") > 1 or p not in ("", "/", *_SYSTEM)]
    visible = [pair for path in paths if os.path.isabs(path) for pair in _if_present(path)]
    visible.append((Path(__file__).with_name("matplotlibrc"), Path(MATPLOTLIBRC)))
    if (font := importlib.util.find_spec("noto_cjk_sans_otc")) and font.origin:
        visible.append((Path(font.origin).parent, Path(SHARED_DATA, "fonts")))
    return arguments, visible


def _if_present(path: str | Path) -> list[tuple[Path, Path]]:
    return [(Path(path).resolve(), Path(os.path.abspath(path)))] if os.path.exists(path) else []


def is_visible(path: str, options: SandboxOptions) -> bool:
    """Whether a sandbox can open this path of the host, which may be a link to somewhere that it cannot see."""
    extra = [pair for each in (*options.read_only_paths, *options.extra_path) for pair in _if_present(each)]
    real = Path(path).resolve()
    return any(real.is_relative_to(source) for source, _place in (*_base()[1], *extra))


def mounts(folder: Folder, options: SandboxOptions) -> list[str]:
    fixed, visible = _base()
    extra = (*options.read_only_paths, *options.extra_path, *(_CERTIFICATES if options.network else ()))
    visible = visible + [pair for path in extra for pair in _if_present(path)]
    root, workspace = folder.root.resolve(), Path(WORKSPACE)
    masked = [Path(path).resolve() for path in options.masked if os.path.exists(path)]

    steps = [(place, ["--ro-bind", str(source), str(place)]) for source, place in visible]
    steps.append((workspace, ["--bind", str(root), WORKSPACE]))
    reserved = [] if options.space_folder else list(_reserve(folder))
    steps += [(workspace / n, ["--ro-bind", str(root / n), f"{WORKSPACE}/{n}"]) for n in reserved]
    if options.space_folder:
        steps.append((Path(SPACE), ["--ro-bind-try", str(options.space_folder), SPACE]))
    sealed = ["/dev", "/"]
    for secret in masked:
        for source, place in (*visible, (root, workspace)):
            if secret.is_relative_to(source) and not any(
                other != secret and secret.is_relative_to(other) and other.is_relative_to(source)
                for other in masked
            ):
                target = place / secret.relative_to(source)
                cover = ["--tmpfs"] if secret.is_dir() else ["--ro-bind", "/dev/null"]
                steps.append((target, [*cover, str(target)]))
                sealed.insert(0, str(target))
        if secret.is_relative_to(root):
            # A mount point cannot be renamed, so the shell cannot carry the secret out from under its mask.
            steps += [
                (workspace / above, ["--bind", str(root / above), str(workspace / above)])
                for above in secret.relative_to(root).parents[:-1]
                if above.parts[0] not in reserved
            ]
    steps.sort(key=lambda step: len(step[0].parts))
    return [
        *fixed,
        *(word for _, step in steps for word in step),
        *(word for place in sealed for word in ("--remount-ro", place)),
    ]


def _reserve(folder: Folder) -> Iterator[str]:
    """Make each protected name exist, if only empty: a read-only mount needs something to cover."""
    with suppress(FileNotFoundError):
        if (mode := folder.root.stat().st_mode) & stat.S_IRWXU != stat.S_IRWXU:
            folder.root.chmod(mode | stat.S_IRWXU)  # `chmod -R 644 .` must not lock the shell out for good
    with folder.opened(".") as root:
        for name in (*PROTECTED_FILES, PROTECTED_FOLDER):
            with suppress(FileExistsError):
                if name == PROTECTED_FOLDER:
                    os.mkdir(name, dir_fd=root)
                else:
                    os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o644, dir_fd=root))
            mode = os.stat(name, dir_fd=root, follow_symlinks=False).st_mode
            if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
                raise PermissionError(errno.EACCES, f"{name} is a link or a special file; delete it first")
            yield name
