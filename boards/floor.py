"""Commands that no approval can allow. It catches accidents; a determined person can spell round it."""

import posixpath
import re

from tools.base import ToolError

_DISK = r"/dev/(sd[a-z]|vd[a-z]|mmcblk|nvme|mtd|ubi|disk/|block/|mapper/|root)"
_SYSTEM = re.compile(r"/+|/+(bin|boot|dev|etc|home|lib|lib64|opt|root|sbin|usr|var)|~|\$\{?HOME\}?")
_WRAPPERS = {"sudo", "doas", "env", "exec", "eval", "nohup", "nice", "time", "timeout", "command", "busybox"}
_WRAPPERS |= {"sh", "bash", "su", "root", "setsid", "then", "else", "do", "{", "!"}
_FORK_BOMB = re.compile(r"(?<![\w:])([\w:]{1,40})\(\)\{\1\|\1&")


def check(command: str) -> None:
    if harm := _harm(command):
        raise ToolError(f"Refused outright, and no approval can allow it: this would {harm}.")


def _harm(command: str) -> str:
    plain = re.sub(r"[\"'\\]", "", command.replace("\\\n", ""))
    if _FORK_BOMB.search("".join(plain.split())):
        return "start a fork bomb"
    if re.search(rf">\|?\s*{_DISK}", plain):
        return "overwrite a disk"
    return next(filter(None, (_harm_of(part.split()) for part in re.split(r"[;&|\n()`]", plain))), "")


def _harm_of(words: list[str]) -> str:
    start = next((n for n, word in enumerate(words) if not _leads_in(word)), None)
    if start is None:
        return ""
    program, rest = posixpath.basename(words[start]), words[start + 1 :]
    if re.fullmatch(r"mkfs(\.\w+)?|mke2fs|wipefs|blkdiscard|flash_erase\w*|shred|tee", program):
        return "erase a disk" if any(re.match(_DISK, word) for word in rest) else ""
    if program == "dd":
        return "overwrite a disk" if any(re.match(f"of={_DISK}", word) for word in rest) else ""
    if program in ("rm", "chmod", "chown") and any(re.fullmatch(r"-\w*[rR]\w*|--recursive", w) for w in rest):
        targets = (posixpath.normpath(re.sub(r"/\*$", "/", word)) for word in rest)
        return "destroy the system or a whole home folder" if any(map(_SYSTEM.fullmatch, targets)) else ""
    return ""


def _leads_in(word: str) -> bool:
    return posixpath.basename(word) in _WRAPPERS or bool(re.match(r"-|\d|\w+=", word))
