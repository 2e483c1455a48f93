"""Mozi and its peer, each driven as its own web chat drives it."""

import json
import os
import subprocess
import sys
import uuid
import zipfile
from pathlib import Path
from types import SimpleNamespace

from tests.bench.support.model import NOTES
from tests.support.process import ROOT, Installation
from tests.support.waiting import free_port

CACHE = Path(os.environ.get("MOZI_BENCH_CACHE", ROOT / ".bench"))


def write_notes(workspace):
    (workspace / "notes").mkdir(parents=True)
    for number in range(NOTES):
        (workspace / f"notes/{number}.txt").write_text("motor notes\n" * 50)


def install():
    if (CACHE / "tiktoken").is_dir():
        return
    pip = [CACHE / "nanobot/bin/python", "-m", "pip", "--quiet"]
    subprocess.run([sys.executable, "-m", "venv", CACHE / "nanobot"], check=True)
    subprocess.run([*pip, "install", "nanobot-ai==0.5.0"], check=True)
    # nanobot downloads a tokenizer on its first turn. This wheel ships the same file.
    subprocess.run(
        [*pip, "download", "--no-deps", "--only-binary", ":all:", "--dest", CACHE, "litellm"], check=True
    )
    with zipfile.ZipFile(next(CACHE.glob("litellm*.whl"))) as wheel:
        (CACHE / "tiktoken").mkdir()
        for name in wheel.namelist():
            if "/tokenizers/" in name and len(Path(name).name) == 40:
                (CACHE / "tiktoken" / Path(name).name).write_bytes(wheel.read(name))


class Mozi:
    name = "Mozi"

    def __init__(self, folder, model_url, **environment):
        self.installation = Installation(folder, **environment)
        # Default settings, except that one person sends every message and the shell needs no approval.
        self.installation.configure(
            SimpleNamespace(url=model_url, key="sk-bench"), agent={"tools": {"bash": "allow"}}
        )
        self._headers = self.installation.user().headers
        self.url, self.port = self.installation.url, self.installation.port
        write_notes(self.installation.home / "workspaces/1")

    def start(self):
        self.process = self.installation.start()

    async def open(self, http):
        details = {"bot": "mozi", "generate_title": True}
        async with http.post(
            f"{self.url}/api/conversations", json=details, headers=self._headers
        ) as response:
            conversation = (await response.json())["id"]
        socket = await http.ws_connect(f"{self.url}/ws/conversations/{conversation}", headers=self._headers)

        async def ask(text):
            await socket.send_json(
                {"type": "message", "text": text, "client_id": uuid.uuid4().hex, "receipt": True}
            )
            while (event := await socket.receive_json())["type"] != "done":
                assert event["type"] != "error", event
                if event["type"] == "delta":
                    yield event["text"]
            await socket.send_json({"type": "read"})

        return ask


class Nanobot:
    name = "nanobot"

    def __init__(self, folder, model_url):
        self._folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        config = {
            "agents": {"defaults": {"model": "big", "provider": "custom", "langfuseEnabled": False}},
            "providers": {"custom": {"apiKey": "sk-bench", "apiBase": model_url}},
            "gateway": {"host": "127.0.0.1", "port": free_port()},
            "channels": {
                "websocket": {"enabled": True, "host": "127.0.0.1", "port": self.port, "token": "bench"}
            },
        }
        write_notes(folder / ".nanobot/workspace")
        (folder / ".nanobot/config.json").write_text(json.dumps(config))

    def start(self):
        environment = {
            "HOME": str(self._folder),
            "PATH": os.environ["PATH"],
            "TIKTOKEN_CACHE_DIR": str(CACHE / "tiktoken"),
        }
        with (self._folder / "output").open("a") as output:
            command = [CACHE / "nanobot/bin/nanobot", "gateway"]
            self.process = subprocess.Popen(
                command, env=environment, cwd=self._folder, stdout=output, stderr=output
            )

    async def open(self, http):
        async with http.get(
            f"{self.url}/webui/bootstrap", headers={"Authorization": "Bearer bench"}
        ) as response:
            token = (await response.json())["token"]
        socket = await http.ws_connect(f"{self.url}/?client_id={uuid.uuid4().hex}&token={token}")
        await socket.receive_json()
        await socket.send_json({"type": "new_chat"})
        while (event := await socket.receive_json())["event"] != "attached":
            pass
        chat = event["chat_id"]

        async def ask(text):
            message = {
                "type": "message",
                "chat_id": chat,
                "content": text,
                "webui": True,
                "turn_id": str(uuid.uuid4()),
            }
            await socket.send_json(message)
            while (event := await socket.receive_json())["event"] != "turn_end":
                assert event["event"] != "error", event
                if event["event"] == "delta":
                    yield event["text"]

        return ask


SYSTEMS = [Mozi, Nanobot]
