"""`make drill`: both shapes at full length. The logs of a run that fails are kept."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.drill.drill import drill  # noqa: E402

LENGTHS = {"embedded": (2000, 50), "cluster": (10_000, 200)}

parser = argparse.ArgumentParser()
parser.add_argument("--shape", choices=LENGTHS, action="append")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--share", type=float, default=1, help="of the full length")
options = parser.parse_args()

for shape in options.shape or LENGTHS:
    folder, started = Path(tempfile.mkdtemp(prefix="mozi-drill-")), time.monotonic()
    messages, faults = (round(count * options.share) for count in LENGTHS[shape])
    with (folder / "servers.log").open("w") as log, redirect_stdout(log):
        problems, figures = drill(
            folder, cluster=shape == "cluster", messages=messages, faults=faults, seed=options.seed
        )
    print(
        f"{shape}, seed {options.seed}, {time.monotonic() - started:.0f} s: {figures}",
        *problems,
        sep="\n",
        flush=True,
    )
    if problems:
        sys.exit(f"{len(problems)} problems. The logs are in {folder}.")
    shutil.rmtree(folder)
