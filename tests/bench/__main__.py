"""`make bench`: the benchmarks named, or all but `scale`. Peers run in a namespace that has only loopback."""

import importlib
import os
import pkgutil
import shlex
import sys
from pathlib import Path

from tests.bench.support import peers


def report(name, value, unit=""):
    print(f"  {name:<72} {f'{value:,.2f}' if isinstance(value, float) else value:>10} {unit}", flush=True)


def main():
    known = [
        m.name for m in pkgutil.iter_modules([str(Path(__file__).parent)]) if not m.ispkg and m.name[0] != "_"
    ]
    topics = sys.argv[1:] or [topic for topic in known if topic != "scale"]
    if unknown := set(topics) - set(known):
        sys.exit(f"No benchmark named {', '.join(unknown)}. There are: {', '.join(known)}.")
    if "turns" in topics and not os.environ.get("MOZI_BENCH_ISOLATED"):
        peers.install()  # needs the network, which the peers themselves must not have
        again = shlex.join([sys.executable, "-m", "tests.bench", "turns"])
        isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", f"ip link set lo up && exec {again}"]
        if os.spawnvpe(os.P_WAIT, "unshare", isolated, os.environ | {"MOZI_BENCH_ISOLATED": "1"}):
            sys.exit(1)
        topics.remove("turns")
    for topic in topics:
        print(topic, flush=True)
        importlib.import_module(f"tests.bench.{topic}").run(report)


main()
