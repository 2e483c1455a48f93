"""Skills in a zip file, unpacked in memory within limits."""

import io
import posixpath
import stat
import zipfile
import zlib
from dataclasses import dataclass

from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.skills import folders, manifest
from agents.skills.folders import Files
from agents.skills.manifest import Manifest
from tools.documents.errors import DocumentError
from tools.documents.text import decode

MAX_ARCHIVE_BYTES = 50 * 2**20
MAX_UNPACKED_BYTES = 100 * 2**20
MAX_ENTRIES = 20_000
MAX_PATH = 250
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    text: bytes  # SKILL.md
    files: Files  # all the others
    skipped: list[str]  # links


def safe_path(path: str) -> str:
    """A file's path within its skill."""
    normal = posixpath.normpath(path.replace("\\", "/"))
    if (
        normal.partition("/")[0] in ("", ".", "..")
        or not normal.isprintable()
        or len(normal.encode()) > MAX_PATH
    ):
        raise Refused(_("“%(path)s” is not a path inside the skill.") % {"path": ascii(path[:100])[1:-1]})
    return normal


def check_size(name: str, sizes: list[int]) -> None:
    if len(sizes) > folders.MAX_FILES or sum(sizes) > folders.MAX_BYTES:
        limits = {"name": name, "count": folders.MAX_FILES, "size": folders.MAX_BYTES >> 20}
        raise Refused(_("“%(name)s” has more than %(count)d files or %(size)d MB.") % limits, 413)


def unpack(data: bytes, name: str, under: str | None = None) -> list[Bundle]:
    """Every skill in the archive. `name` is for one at its top; `under` picks a path below its one top folder."""
    # Counted before they are parsed: a directory of a million entries fits in the size limit.
    if len(data) > MAX_ARCHIVE_BYTES or data.count(b"PK\x01\x02") > MAX_ENTRIES:
        limits = {"count": MAX_ENTRIES, "size": MAX_ARCHIVE_BYTES >> 20}
        raise Refused(_("The archive has more than %(count)d files or %(size)d MB.") % limits, 413)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = _members(archive, under)
            groups = _by_skill(members)
            if not groups:
                raise Refused(_("There is no SKILL.md in it."))
            if (
                sum(info.file_size for group in groups.values() for info in group.values())
                > MAX_UNPACKED_BYTES
            ):
                raise Refused(
                    _("It unpacks to more than %(size)d MB.") % {"size": MAX_UNPACKED_BYTES >> 20}, 413
                )
            return [_bundle(archive, group, posixpath.basename(top) or name) for top, group in groups.items()]
    except zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, DocumentError:
        raise Refused(_("This is not a zip file, or it is damaged.")) from None


def _members(archive: zipfile.ZipFile, under: str | None) -> dict[str, zipfile.ZipInfo]:
    infos = [info for info in archive.infolist() if not info.filename.endswith(("/", "\\"))]
    # Windows writes names in the system's encoding, and macOS in UTF-8, without saying so.
    raw = {info: info.orig_filename.encode("cp437") for info in infos if not info.flag_bits & _UTF8_NAME}
    names = dict(zip(raw, decode(b"\n".join(raw.values())).split("\n"), strict=bool(raw)))
    members = {}
    for info in infos:
        path = names.get(info, info.filename)
        if under is not None:
            path, prefix = path.partition("/")[2], f"{under}/".lstrip("/")
            if not path.startswith(prefix):
                continue
            path = path.removeprefix(prefix)
        if not folders.IGNORED.intersection(path.replace("\\", "/").split("/")):
            members[safe_path(path)] = info
    return members


def _by_skill(members: dict[str, zipfile.ZipInfo]) -> dict[str, dict[str, zipfile.ZipInfo]]:
    """Each file goes to the outermost folder with a SKILL.md."""
    tops = {posixpath.dirname(path) for path in members if manifest.is_manifest(posixpath.basename(path))}
    groups: dict[str, dict[str, zipfile.ZipInfo]] = {}
    for path, info in members.items():
        steps = path.split("/")
        for depth in range(len(steps)):
            if (top := "/".join(steps[:depth])) in tops:
                groups.setdefault(top, {})["/".join(steps[depth:])] = info
                break
    return groups


def _bundle(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo], name: str) -> Bundle:
    check_size(name, [info.file_size for info in members.values()])
    files, skipped = {}, []
    for path, info in members.items():
        # The other methods unpack without a bound, whatever size the entry claims.
        if info.flag_bits & _ENCRYPTED or info.compress_type not in (
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        ):
            raise Refused(_("The archive is encrypted or unusually compressed. Make an ordinary zip file."))
        if stat.S_ISLNK(info.external_attr >> 16):
            skipped.append(path)
        else:
            with archive.open(info) as file:
                files[path] = file.read(info.file_size + 1)
    own = next(filter(manifest.is_manifest, files), None)
    text = files.pop(own) if own else b""
    return Bundle(
        manifest.read(text, name) if own else manifest.unreadable(name, _("a link")), text, files, skipped
    )
