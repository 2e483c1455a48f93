"""How long twenty answers that a SIGKILL cut off take to arrive, from starting the server again."""

import tempfile
import threading
import time
from pathlib import Path

from tests.support.emulator import ModelEmulator, Say
from tests.support.process import Installation

ANSWER = " ".join(["word"] * 200)


def run(report):
    with tempfile.TemporaryDirectory() as folder, ModelEmulator() as model:
        installation, hold = Installation(Path(folder)), threading.Event()
        try:
            installation.configure(model)
            user = installation.user()
            installation.start()
            model.respond = lambda request: Say(ANSWER, hold=hold)
            chats = [user.chat() for _ in range(20)]
            for chat in chats:
                chat.send("write")
                chat.until("delta")
            installation.kill()
            hold.set()
            start = time.perf_counter()
            installation.start()
            for chat in chats:
                chat.settle()
                assert chat.texts("assistant") == [ANSWER]
            report("From the restart until all 20 are answered, once each", time.perf_counter() - start, "s")
        finally:
            installation.close()
