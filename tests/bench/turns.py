"""The cost of a turn, beside the peers. docs/performance.md describes the method."""

import asyncio
import os
import sys
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from statistics import median, quantiles

import aiohttp
import psutil

from tests.bench.support.model import ANSWER, PACES, serving
from tests.bench.support.peers import SYSTEMS
from tests.support.waiting import eventually, is_listening

RUNS = int(os.environ.get("RUNS", 3))
ONLY = os.environ.get("SYSTEMS", "").lower()
MEASURES = os.environ.get("MEASURES", "")


def family(system):
    root = psutil.Process(system.process.pid)
    return [root, *root.children(recursive=True)]


def cpu_seconds(system):
    return sum(sum(process.cpu_times()[:4]) for process in family(system))


def megabytes(system):
    return sum(process.memory_info().rss for process in family(system)) / 2**20


async def turn(ask, mark):
    """Milliseconds added to the first token, and for the whole turn. Every token must arrive."""
    start, first, text = time.perf_counter(), None, ""
    async for more in ask(f"hi <<{mark}>>"):
        first, text = first or time.perf_counter(), text + more
    assert text.strip() == ANSWER, text[:300]
    return (first - start - PACES[mark][0]) * 1000, (time.perf_counter() - start) * 1000


async def cpu_per_turn(system, conversations, turns, mark="instant"):
    async def talk(ask):
        return [(await turn(ask, mark))[1] for _ in range(turns)]

    before = cpu_seconds(system)
    times = [ms for each in await asyncio.gather(*map(talk, conversations)) for ms in each]
    await asyncio.sleep(0.3)  # work that trails the answer counts too
    return (cpu_seconds(system) - before) * 1000 / len(times), median(times)


async def one_conversation(system, http):
    cpu, _whole = await cpu_per_turn(system, [await system.open(http)], 40)
    return {"CPU a turn, one conversation (ms)": cpu}


async def fifty_at_once(system, http):
    """A conversation ends at its first failed turn, whose CPU counts as that of a whole one."""
    conversations, begun, completed = [await system.open(http) for _ in range(50)], [], []

    async def talk(ask):
        with suppress(AssertionError, TimeoutError, TypeError):
            for _ in range(4):
                begun.append(ask)
                completed.append(await asyncio.wait_for(turn(ask, "instant"), 20))

    before = cpu_seconds(system)
    await asyncio.gather(*map(talk, conversations))
    await asyncio.sleep(0.3)
    return {
        "CPU a turn, 50 conversations at once (ms)": (cpu_seconds(system) - before) * 1000 / len(begun),
        "Of their 200 turns, completed": len(completed),
    }


async def first_token(system, http):
    ask = await system.open(http)
    return {
        "Added to the first token, paced model (ms)": median(
            [(await turn(ask, "paced"))[0] for _ in range(7)]
        )
    }


async def tool_call(system, http):
    cpu, whole = await cpu_per_turn(system, [await system.open(http)], 20, "read")
    return {"CPU a turn with one file read (ms)": cpu, "Whole turn with one file read (ms)": whole}


async def command(system, http):
    _cpu, whole = await cpu_per_turn(system, [await system.open(http)], 20, "shell")
    return {"Whole turn with one sandboxed command (ms)": whole}


async def long_history(system, http):
    ask = await system.open(http)
    await cpu_per_turn(system, [ask], 195)
    return {"Whole turn at 200 turns of history (ms)": (await cpu_per_turn(system, [ask], 10))[1]}


async def crowd(system, http, count=200, seconds=4.5):
    conversations = [await system.open(http) for _ in range(count)]
    added, peak, before = [], 0, cpu_seconds(system)

    async def arrive(number, ask):
        await asyncio.sleep(number * seconds / count)
        with suppress(AssertionError, TimeoutError, TypeError):
            added.append((await asyncio.wait_for(turn(ask, "realistic"), 60))[0])

    everyone = asyncio.gather(*(arrive(*pair) for pair in enumerate(conversations)))
    while not everyone.done():
        peak = max(peak, megabytes(system))
        await asyncio.sleep(0.5)
    name = f"{count:,} conversations over {seconds} s"
    return {
        f"{name}: completed": len(added),
        f"{name}: added to the first token, p95 (ms)": quantiles(added, n=20)[-1],
        f"{name}: peak memory (MB)": peak,
        f"{name}: CPU a turn (ms)": (cpu_seconds(system) - before) * 1000 / count,
    }


async def thousand(system, http):
    return await crowd(system, http, 1000, 30)


async def idle(system, http):
    await asyncio.sleep(2)
    before = cpu_seconds(system)
    await asyncio.sleep(10)
    return {
        "Idle CPU (% of a core)": (cpu_seconds(system) - before) * 10,
        "Idle memory after a turn (MB)": megabytes(system),
    }


LIGHT = [one_conversation, fifty_at_once, first_token, tool_call, command]
IN_A_FRESH_PROCESS = [idle, long_history, crowd, thousand]
# By default AstrBot has no file tools, and neither peer a sandbox.
ONLY_FOR = {tool_call: ["Mozi", "nanobot"], command: ["Mozi"], thousand: ["Mozi"]}


@asynccontextmanager
async def running(system, model_url, figures):
    """A fresh process on the same home, after one turn of warming up."""
    start = time.perf_counter()
    system.start()
    try:
        eventually(lambda: is_listening(system.port), 120)
        figures.setdefault("Start to ready (s)", []).append(time.perf_counter() - start)
        await asyncio.sleep(2)
        figures.setdefault("Idle memory after the start (MB)", []).append(megabytes(system))
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            await http.get(f"{model_url}/size")
            _first, whole = await turn(await system.open(http), "instant")
            figures.setdefault("First turn after the start (ms)", []).append(whole)
            size = (await (await http.get(f"{model_url}/size")).json())["size"]
            figures.setdefault("Request for “hi” (bytes)", [size])
            yield http
    finally:
        system.process.kill()
        system.process.wait()


async def measure_all(model_url, folder):
    systems = []
    for kind in (kind for kind in SYSTEMS if kind.name.lower() in ONLY or not ONLY):
        (folder / kind.name).mkdir()
        systems.append(kind(folder / kind.name, model_url))
    results = {system.name: {} for system in systems}
    for measure in (m for m in (*LIGHT, *IN_A_FRESH_PROCESS) if m.__name__ in MEASURES or not MEASURES):
        starts, rounds = (1, RUNS) if measure in LIGHT else (RUNS, 1)
        for system in [s for s in systems if s.name in ONLY_FOR.get(measure, [s.name])] * starts:
            async with running(system, model_url, results[system.name]) as http:
                for _ in range(rounds):
                    for name, value in (await measure(system, http)).items():
                        results[system.name].setdefault(name, []).append(value)
                        print(f"    {system.name}: {name}: {value:.1f}", file=sys.stderr)
    return results


def run(report):
    with serving() as model_url, tempfile.TemporaryDirectory(prefix="mozi-bench-") as folder:
        results = asyncio.run(measure_all(model_url, Path(folder)))
    for name in next(iter(results.values())):
        for system, figures in results.items():
            if name in figures:
                report(f"{name}: {system}", median(figures[name]))
