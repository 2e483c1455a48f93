"""The library's child process: it runs the calls that `child` sends, until the program closes it or dies."""

import asyncio
import json
import logging
import os
import sys
import threading
from contextlib import suppress
from typing import Any, BinaryIO

import django

from mozi_site.library.child import Json
lazy from mozi_site.library.calls import Calls


class Bridge:
    def __init__(self, calls: Calls, output: BinaryIO) -> None:
        self._calls, self._output = calls, output
        self._running: dict[str, asyncio.Task[None]] = {}
        self._decisions: dict[str, asyncio.Future[bool]] = {}

    async def serve(self, source: BinaryIO) -> None:
        loop, inbox = asyncio.get_running_loop(), asyncio.Queue[Json | None]()

        def read() -> None:
            with suppress(ValueError):  # the program died in the middle of a line
                for text in source:
                    loop.call_soon_threadsafe(inbox.put_nowait, json.loads(text))
            loop.call_soon_threadsafe(inbox.put_nowait, None)

        threading.Thread(target=read, daemon=True).start()
        while line := await inbox.get():
            if "call" in line:
                self._running[line["id"]] = asyncio.create_task(self._run(line))
                await asyncio.sleep(0)  # a task that is cancelled before it starts would send no ending
            elif "decision" in line:
                self._decisions.pop(line["id"]).set_result(line["decision"])
            elif task := self._running.get(line["id"]):
                task.cancel()
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values())
        await self._calls.close()

    async def _run(self, line: Json) -> None:
        key = line["id"]

        def emit(event: Json) -> None:
            self._send(key, event=event)

        async def decide(event: Json) -> bool:
            decision = self._decisions[key] = asyncio.Future[bool]()
            emit(event)
            return await decision

        try:
            self._send(key, result=await self._calls.run(line["call"], line["arguments"], emit, decide))
        except asyncio.CancelledError:
            self._send(key, error="Stopped.")
        except Exception as error:  # noqa: BLE001 - the program raises it
            self._send(key, error=self._calls.explain(error))
        finally:
            del self._running[key]
            self._decisions.pop(key, None)

    def _send(self, key: str, **fields: Any) -> None:
        with suppress(BrokenPipeError):
            self._output.write(json.dumps({"id": key, **fields}).encode() + b"\n")
            self._output.flush()


def main() -> None:
    # The pipes are moved aside, so that nothing else reads them or prints into them.
    source, output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        django.setup()
    except Exception as error:  # noqa: BLE001 - the program raises it
        first = json.loads(source.readline())
        output.write(
            json.dumps({"id": first["id"], "error": f"Mozi did not start: {error}"}).encode() + b"\n"
        )
        output.flush()
        return

    asyncio.run(Bridge(Calls(), output).serve(source))
    sys.stdout.flush()
    logging.shutdown()
    os._exit(0)  # as `start` does, and for the same reason


if __name__ == "__main__":
    main()
