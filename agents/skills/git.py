"""Skills in a git repository. Nothing is checked out, so no hook, filter or link of the repository acts."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.skills import bundles

SECONDS = 120
MAX_CLONE_BYTES = 200 * 2**20
_PAGE = re.compile(r"(https?://.+?)(?:/-)?/(?:tree|blob)/([^/]+)/?(.*?)(?:/?SKILL\.md)?/?", re.IGNORECASE)


def without_password(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]*@", r"\1", text)


def fetch(address: str) -> list[bundles.Bundle]:
    """From `URL`, `URL#branch`, `URL#branch:folder`, or the address of a folder's page. It blocks."""
    if not shutil.which("git"):
        raise Refused(_("git is not installed on the server."))
    url, _mark, fragment = address.strip().partition("#")
    branch, _colon, path = fragment.partition(":")
    if page := _PAGE.fullmatch(url):
        url, branch, path = page.groups()
    with tempfile.TemporaryDirectory() as folder:
        clone, archive = Path(folder, "clone"), Path(folder, "skills.zip")
        _git(
            "clone",
            "--bare",
            "--depth=1",
            "--template=",
            *([f"--branch={branch}"] * bool(branch)),
            "--",
            url,
            str(clone),
        )
        (clone / "info").mkdir(exist_ok=True)
        (clone / "info" / "attributes").write_text("* -export-ignore -export-subst -filter -text\n")
        _git(
            f"--git-dir={clone}", "archive", "--format=zip", f"--output={archive}", f"HEAD:{path.strip('/')}"
        )
        return bundles.unpack(archive.read_bytes(), Path(path or url).name.removesuffix(".git"))


def _git(*arguments: str) -> None:
    limited = ["sh", "-c", f'ulimit -f {MAX_CLONE_BYTES // 512} && exec git "$@"', "git", *arguments]
    environment = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
    with subprocess.Popen(
        limited,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            said = process.communicate(timeout=SECONDS)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise Refused(_("git did not finish within %(count)d seconds.") % {"count": SECONDS}) from None
    if process.returncode:
        cause = " ".join(
            line for line in without_password(said).splitlines() if not line.startswith("Cloning")
        )
        limit = _("The repository is larger than %(size)d MB.") % {"size": MAX_CLONE_BYTES >> 20}
        raise Refused(_("git failed: %(cause)s") % {"cause": cause[-400:] or limit})
