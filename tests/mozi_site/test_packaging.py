import re
import subprocess
import sys
import sysconfig

import httpx2

from tests.support.process import ROOT, Installation


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    build = [
        sys.executable,
        "-m",
        "build",
        "--no-isolation",
        "--outdir",
        tmp_path,
        ROOT,
    ]  # by way of the sdist
    subprocess.run(build, check=True, capture_output=True)
    subprocess.run(
        [sys.executable, "-m", "zipfile", "-e", next(tmp_path.glob("*.whl")), tmp_path / "lib"], check=True
    )
    # -S leaves out the editable install, so the checkout cannot stand in for a file that the wheel lacks.
    command = [sys.executable, "-S", "-c", "from mozi_site.cli import main; main()"]
    installed = Installation(
        tmp_path, command, PYTHONPATH=f"{tmp_path / 'lib'}:{sysconfig.get_path('purelib')}"
    )
    try:
        link = installed.start().output.read_text().split()[-1]
        for page in (link, f"{installed.url}/admin/login/"):
            assets = re.findall(
                r'"(/static/[^"]+)"', httpx2.get(page, follow_redirects=True).raise_for_status().text
            )
            assert assets and all(httpx2.get(installed.url + asset).status_code == 200 for asset in assets)
    finally:
        installed.close()
