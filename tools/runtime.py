"""The process's one event loop, and the few threads that do its database work."""

import asyncio
import contextvars
import functools
import logging
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import uvloop
from django.conf import settings
from django.db import connection
from django.utils import translation

from tools import configuration

log = logging.getLogger(__name__)

_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()
_urgent: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
_background: set[asyncio.Task[Any]] = set()


def adopt(server_loop: asyncio.AbstractEventLoop) -> None:
    global _loop
    _loop = server_loop


def loop() -> asyncio.AbstractEventLoop:
    """The web server's loop or, in a process without one, a loop on a thread of its own."""
    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = uvloop.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="loop", daemon=True).start()
        return _loop


def call_soon(function: Callable[..., object], *args: Any) -> None:
    """Call a function on the loop, from any thread."""
    # A fresh context, or it would share the caller's database connection and language.
    loop().call_soon_threadsafe(function, *args, context=contextvars.Context())


def spawn(coroutine: Coroutine[Any, Any, Any]) -> None:
    """Start background work on the loop, from any thread. A failure is logged."""

    def start() -> None:
        task = asyncio.create_task(coroutine)
        _background.add(task)
        task.add_done_callback(_reap)

    call_soon(start)


def _reap(task: asyncio.Task[Any]) -> None:
    _background.discard(task)
    if not task.cancelled() and (error := task.exception()):
        log.error("Background work failed", exc_info=error)


def wait_for[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on the loop from synchronous code, such as a view or a command."""
    language = translation.get_language()

    async def in_callers_language() -> T:
        with translation.override(language):
            return await coroutine

    if not connection.in_atomic_block:
        release_connection()  # or enough waiting requests would leave none for the work they wait on
    return contextvars.Context().run(asyncio.run_coroutine_threadsafe, in_callers_language(), loop()).result()


@functools.cache
def _database_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(settings.DATABASE_THREADS, thread_name_prefix="database")


def release_connection() -> None:
    """Give a pooled connection back. SQLite's is kept: opening one costs more than a turn's queries."""
    if connection.vendor != "sqlite":
        connection.close()


async def db[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a short synchronous function that uses the database. Every turn shares these threads."""
    language = translation.get_language() or settings.LANGUAGE_CODE

    def call() -> T:
        _run_urgent()
        if translation.get_language() != language:
            translation.activate(language)
        try:
            with configuration.one_moment:
                return function(*args, **kwargs)
        finally:
            release_connection()

    return await asyncio.get_running_loop().run_in_executor(_database_threads(), call)


async def db_first[T](function: Callable[[], T]) -> T:
    """`db`, ahead of whatever is queued: for the write that a platform's acknowledgement waits on."""
    result: Future[T] = Future()
    _urgent.append((function, result))
    _database_threads().submit(_run_urgent)
    return await asyncio.wrap_future(result)


def _run_urgent() -> None:
    while _urgent:
        try:
            function, result = _urgent.popleft()
        except IndexError:  # another thread took it
            return
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(function())
            except Exception as error:  # noqa: BLE001 - its caller raises it
                result.set_exception(error)
            release_connection()
