"""The child's side of `isolated`."""

import os
import pickle
import resource
import signal
import sys
from contextlib import suppress

MEMORY_BYTES = 2 * 2**30


def serve() -> None:
    with suppress(ValueError):  # macOS refuses the limit
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    replies = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # a library that prints must not corrupt the replies
    with suppress(EOFError, BrokenPipeError):
        while True:
            replies.write(_answer())
            replies.flush()


def _answer() -> bytes:
    function, arguments, seconds = pickle.load(sys.stdin.buffer)
    signal.alarm(seconds)  # ends this process even if the server has died
    try:
        return pickle.dumps((True, function(*arguments)))
    except MemoryError:
        return pickle.dumps((False, ChildProcessError("The work was stopped: it needed too much memory")))
    except Exception as error:  # noqa: BLE001 - raised again in the server
        return pickle.dumps((False, error))
    finally:
        signal.alarm(0)
