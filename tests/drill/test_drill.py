import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.drill import checks
from tests.drill.drill import drill
from tests.drill.faults import WEIGHTS
from tests.support.process import ROOT

# A Mozi that forgets which calls it has started. Until it is first killed its commands hang, so the kill cuts one off.
FORGETFUL = """
import os, sys, django
os.environ["DJANGO_SETTINGS_MODULE"] = "mozi_site.settings"
django.setup()
from agents.turns import lifecycle
move = lifecycle.move
lifecycle.move = lambda turn, **fields: move(turn, **{**fields, "started_calls": []})
if "start" in sys.argv and not os.path.exists("started"):
    os.mkdir("started")
    from tools.builtin import commands
    start = commands.start
    commands.start = lambda context, command, *rest: start(context, f"{command}; wait", *rest)
from mozi_site.cli import main
main()
"""


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("cluster", "faults"), [(False, 2), (True, len(WEIGHTS))], ids=["embedded", "cluster"]
)
def test_a_short_drill_loses_and_repeats_nothing(tmp_path, cluster, faults):
    problems, figures = drill(tmp_path, cluster=cluster, messages=160, faults=faults, seed=4)
    assert problems == []
    assert all(figures[name] for name in ("commands", "jobs", *(WEIGHTS if cluster else ["kill"])))


@pytest.mark.timeout(600)
def test_the_drill_notices_a_missing_safeguard(tmp_path):
    forgetful = {"command": [sys.executable, "-c", FORGETFUL], "PYTHONPATH": str(ROOT)}
    problems, _figures = drill(tmp_path, cluster=False, messages=80, faults=1, seed=4, **forgetful)
    assert any("ran twice" in problem for problem in problems)


@pytest.mark.parametrize(
    ("shown", "problem"),
    [
        (["ANSWERS 1 END"], "neither an answer nor a failure for [2]"),
        (["ANSWERS 1 2 END", "ANSWERS 2 END"], "twice"),
        (["ANSWERS 2 END", "ANSWERS 1 END"], "out of order"),
        (["Details: down", "ANSWERS 2 END"], "neither an answer nor a failure for [1]"),
        (["plain-1", "Details: down", "plain-2"], "neither an answer nor a failure for [1, 2]"),
        (["ANSWERS 1 2 END", "ANSWERS END"], "answered again"),
        (["ANSWERS 1 2 3 END"], "got the answers to {3}"),
    ],
)
def test_the_checker_notices_lost_repeated_and_reordered_answers(shown, problem):
    assert problem in "".join(checks.conversation("chat", [1, 2], shown))


def test_after_the_faults_no_failure_excuses_a_message():
    shown = ["ANSWERS 1 END", "Details: down"]
    assert "for [2, 3]" in "".join(checks.conversation("chat", [1, 2, 3], shown, may_fail=False))


def test_the_checker_notices_a_command_that_never_ran(tmp_path):
    assert "never ran: {'7'}" in "".join(checks.side_effects(tmp_path, {"7"}))


def test_a_message_that_a_full_disk_cannot_hold_is_not_acknowledged(installation, model, tmp_path):
    installation.configure(model)
    li = installation.user()
    (small := tmp_path / "small").mkdir()
    mount = f'mount -t tmpfs -o size=16m none {small} && cp -a "$MOZI_HOME/." {small}'
    on_small_disk = f'{mount} && MOZI_HOME={small} exec "$@"'
    installation.command[:0] = ["unshare", "--map-root-user", "--mount", "sh", "-c", on_small_disk, "sh"]
    filler = Path(f"/proc/{installation.start().pid}/root{small}/filler")
    chat = li.chat()
    chat.ask("before")
    with suppress(OSError):
        filler.write_bytes(os.urandom(17 * 2**20))
    statuses = {}
    while 503 not in statuses.values():
        assert len(statuses) < 100
        text = f"message {len(statuses)} {'x' * 50_000}"
        statuses[text] = chat.post(text).status_code
    filler.unlink()
    chat.settle()
    assert chat.texts("user") == ["before", *(text for text, status in statuses.items() if status == 202)]
    assert "after" in type(chat)(li, chat.id).ask("after")
