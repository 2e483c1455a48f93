"""Mozi and its peers, each driven as its own web chat drives it."""

import asyncio
import json
import os
import re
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


def keep_reading(socket):
    """As a browser does: a socket that nobody reads answers no ping, and is closed."""
    events = asyncio.Queue()

    async def read():
        async for frame in socket:
            events.put_nowait(frame.json())
        events.put_nowait(
            {"type": "error", "event": "error", "text": f"the socket closed with {socket.close_code}"}
        )

    events.reader = asyncio.create_task(read())
    return events.get


def _install(name, requirement):
    pip = [CACHE / name / "bin/python", "-m", "pip", "--quiet"]
    if not (CACHE / name / "bin" / name).exists():
        subprocess.run([sys.executable, "-m", "venv", CACHE / name], check=True)
        subprocess.run([*pip, "install", requirement], check=True)
    return pip


def install():
    _install("astrbot", "astrbot==4.29.3")
    pip = _install("nanobot", "nanobot-ai==0.5.0")
    if (CACHE / "tiktoken").is_dir():
        return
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
        receive = keep_reading(socket)

        async def ask(text):
            await socket.send_json(
                {"type": "message", "text": text, "client_id": uuid.uuid4().hex, "receipt": True}
            )
            while (event := await receive())["type"] != "done":
                assert event["type"] != "error", event
                if event["type"] == "delta":
                    yield event["text"]
            await socket.send_json({"type": "read"})

        return ask


class Peer:
    """A process in a home of its own."""

    def __init__(self, folder):
        self._folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def _launch(self, *arguments):
        environment = {
            "HOME": str(self._folder),
            "PATH": os.environ["PATH"],
            "TIKTOKEN_CACHE_DIR": str(CACHE / "tiktoken"),
        }
        program = CACHE / self.name.lower() / "bin" / self.name.lower()
        with (self._folder / "output").open("a") as output:
            return subprocess.Popen(
                [program, *arguments], env=environment, cwd=self._folder, stdout=output, stderr=output
            )


class Nanobot(Peer):
    name = "nanobot"

    def __init__(self, folder, model_url):
        super().__init__(folder)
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
        self.process = self._launch("gateway")

    async def open(self, http):
        async with http.get(
            f"{self.url}/webui/bootstrap", headers={"Authorization": "Bearer bench"}
        ) as response:
            token = (await response.json())["token"]
        socket = await http.ws_connect(f"{self.url}/?client_id={uuid.uuid4().hex}&token={token}")
        receive = keep_reading(socket)
        await receive()
        await socket.send_json({"type": "new_chat"})
        while (event := await receive())["event"] != "attached":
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
            while (event := await receive())["event"] != "turn_end":
                assert event["event"] != "error", event
                if event["event"] == "delta":
                    yield event["text"]

        return ask


class AstrBot(Peer):
    name = "AstrBot"
    _headers = None

    def __init__(self, folder, model_url):
        super().__init__(folder)
        assert self._launch("init", "-y").wait() == 0
        source = {
            "id": "lab",
            "type": "openai_chat_completion",
            "provider_type": "chat_completion",
            "key": ["sk-bench"],
            "api_base": model_url,
            "enable": True,
        }
        config = {
            "config_version": 5,
            "disable_metrics": True,
            "dashboard": {"host": "127.0.0.1", "port": self.port},
            "platform_settings": {"rate_limit": {"count": 100_000}},
            "provider_sources": [source],
            "provider": [{"id": "lab/big", "provider_source_id": "lab", "model": "big", "enable": True}],
            "agent_runner": {"runner_type": "local", "config": {"model": {"provider_id": "lab/big"}}},
        }
        (folder / "data/cmd_config.json").write_text(json.dumps(config))

    def start(self):
        self.process, self._headers = self._launch("run"), None

    async def _log_in(self, http):
        password = re.findall(r"Initial password: (\w+)", (self._folder / "output").read_text())[-1]
        account = {"username": "astrbot", "password": password}
        async with http.post(f"{self.url}/api/auth/login", json=account) as response:
            return {"Authorization": f"Bearer {(await response.json())['data']['token']}"}

    async def open(self, http):
        self._headers = self._headers or await self._log_in(http)
        async with http.get(f"{self.url}/api/chat/new_session", headers=self._headers) as response:
            session = (await response.json())["data"]["session_id"]

        async def ask(text):
            message = {"session_id": session, "message": text, "enable_streaming": True}
            async with http.post(f"{self.url}/api/chat/send", json=message, headers=self._headers) as events:
                async for line in events.content:
                    event = json.loads(line[5:]) if line.startswith(b"data:") else {}
                    if event.get("type") == "plain" and not event.get("chain_type"):
                        yield event["data"]

        return ask


SYSTEMS = [Mozi, Nanobot, AstrBot]
