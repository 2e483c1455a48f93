"""What must hold afterwards, judged from what people were shown and what the commands wrote."""

import re
from collections import Counter

import psutil

from tests.drill.script import REQUEST, answered_in

FAILURE = re.compile(
    r"Details:|could not be reached|failed or is overloaded|limiting the rate|balance|again and again"
)


def conversation(name, sent, shown, *, may_fail=True):
    """`shown` is the chat's texts in order. A message with no answer needs a failure in its answer's place."""
    answers = [number for text in shown for number in answered_in(text)]
    if answers != sorted(set(answers)):
        yield f"{name}: answered twice or out of order: {answers}"
    if any("ANSWERS END" in text for text in shown):
        yield f"{name}: answered again when nothing was open"
    if strangers := set(answers) - set(sent):
        yield f"{name}: got the answers to {strangers}"
    # A later answer covers the requests whose turns failed, so only the last ones can be left with a failure.
    exchanged = [index for index, text in enumerate(shown) if answered_in(text) or REQUEST.fullmatch(text)]
    failed = may_fail and any(map(FAILURE.search, shown[max(exchanged, default=-1) + 1 :]))
    if lost := [n for n in sent if n not in answers and not (failed and n > max(answers, default=0))]:
        yield f"{name}: neither an answer nor a failure for {lost}; it ends with {shown[-2:]}"


def messages(load):
    for chat, sent in load.web.items():
        stored = chat.messages()
        if [int(REQUEST.search(m["text"])[2]) for m in stored if m["role"] == "user"] != sent:
            yield f"{chat.id}: the stored messages are not the acknowledged ones"
        yield from conversation(
            chat.id, sent, [m["text"] for m in stored if m["role"] in ("user", "assistant", "notice")]
        )
    for name, sent in load.on_platform.items():
        yield from conversation(name, sent, load.platform.texts(name), may_fail=not load.closed)
    yield from load.platform.violations


def effects(home):
    return Counter(line for path in home.glob("workspaces/*/effects") for line in path.read_text().split())


def side_effects(home, succeeded):
    ran = effects(home)
    if repeated := [number for number, count in ran.items() if count > 1]:
        yield f"commands that ran twice: {repeated}"
    if missing := succeeded - set(ran):
        yield f"commands that were reported as done, and never ran: {missing}"


def jobs(load):
    delivered = Counter(number for text in load.job_chat.texts() for number in answered_in(text))
    for number, job_id in load.jobs.items():
        states = [run["state"] for run in load.user.items(f"/api/jobs/{job_id}/runs")]
        if (states, delivered[number]) not in ((["generated"], 1), (["failed"], 0)):
            yield f"job {number}: runs {states}, delivered {delivered[number]} times"


def leaks(figures, processes, postgres, platform, home):
    if active := sum(figures[f'mozi_active_turns{{state="{s}"}}'] for s in ("queued", "running", "waiting")):
        yield f"{active} turns have not ended"
    leases = sum(value for name, value in figures.items() if name.startswith("mozi_processes"))
    if leases != (len(processes) if postgres else 4):
        yield f"{leases} leases for {len(processes)} processes"
    for process in processes:
        if process.poll() is not None:
            yield f"a process ended by itself: {process.output.read_text()[-500:]}"
    # Of the whole machine: what a killed server leaves is nobody's child.
    sandboxes = [p for p in psutil.process_iter(["name", "cmdline"]) if p.info["name"] == "bwrap"]
    if left := [p.pid for p in sandboxes if f"{home}/" in " ".join(p.info["cmdline"] or ())]:
        yield f"commands still running: {left}"
    if len(platform.sockets) != 1:
        yield f"{len(platform.sockets)} connections to the platform"
    if postgres and postgres.connections() > 8 * len(processes):
        yield f"{postgres.connections()} database connections"
