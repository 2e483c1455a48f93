"""One account's neonize client, in a process of its own: a panic in its Go library cannot be caught.

Requests come as lines of JSON on standard input, and answers and events leave on standard output.
"""

import base64
import fcntl
import json
import logging
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TextIO

import neonize.client
from neonize import events
from neonize.exc import GetJIDFromStoreError
from neonize.proto.waE2E.WAWebProtobufsE2E_pb2 import Message
from neonize.utils.enum import ChatPresence, ChatPresenceMedia
from neonize.utils.jid import build_jid

from bots.platforms.whatsapp import parse

_STATES = {
    events.ConnectedEv: "connected",
    events.KeepAliveRestoredEv: "connected",
    events.DisconnectedEv: "disconnected",
    events.KeepAliveTimeoutEv: "disconnected",
    events.LoggedOutEv: "logged_out",
    events.StreamReplacedEv: "replaced",
    events.TemporaryBanEv: "banned",
    events.ClientOutdatedEv: "outdated",
    events.ConnectFailureEv: "failed",
}


def _jid(address: str) -> Any:
    return build_jid(*address.split("@"))


class Child:
    def __init__(self, folder: Path, output: TextIO) -> None:
        self._folder, self._output, self._writing = folder, output, threading.Lock()
        # A store of its own: neonize resumes the first device that it finds there.
        self.client = client = neonize.client.NewClient(str(folder / "store.db"))
        client.qr(lambda _client, code: self._tell(event="qr", code=code.decode()))
        for kind, state in _STATES.items():
            client.event(kind)(lambda _client, _event, state=state: self._tell(event=state))
        client.event(events.PairStatusEv)(self._on_pairing)
        client.event(events.MessageEv)(self._on_message)
        client.event(events.GroupInfoEv)(self._on_group_change)

    def _tell(self, **fields: Any) -> None:
        with self._writing:
            print(json.dumps(fields), file=self._output, flush=True)

    def _on_pairing(self, _client: Any, event: Any) -> None:
        self._tell(event="failed" if event.Error else "paired")

    def _on_message(self, _client: Any, event: Any) -> None:
        me = self.client.get_me()
        if message := parse.parse(
            event, {parse.address(me.JID), parse.address(me.LID)} - {""}, self._other_address
        ):
            # WhatsApp has already been told that it arrived, so it waits on disk until the server has stored it.
            draft = self._folder / f"{time.time_ns()}.draft"
            with draft.open("w") as file:
                file.write(message.dumps())
                file.flush()
                os.fsync(file.fileno())
            draft.rename(draft.with_suffix(".message"))
            self._tell(event="message")

    def _on_group_change(self, _client: Any, event: Any) -> None:
        for jid in event.Leave:
            for member in filter(None, (parse.address(jid), self._other_address(jid))):
                self._tell(event="left", chat=parse.address(event.JID), member=member)

    def _other_address(self, jid: Any) -> str:
        look_up = self.client.get_pn_from_lid if jid.Server == parse.LIDS else self.client.get_lid_from_pn
        try:
            return parse.address(look_up(_jid(parse.address(jid))))
        except GetJIDFromStoreError:
            return ""

    def serve(self) -> None:
        with ThreadPoolExecutor(4) as workers:
            for line in sys.stdin:
                workers.submit(self._answer, json.loads(line))
            os._exit(0)  # the server has gone, perhaps by SIGKILL

    def _answer(self, request: dict[str, Any]) -> None:
        try:
            self._tell(id=request["id"], result=getattr(self, f"do_{request['do']}")(**request["with"]))
        except Exception as error:  # noqa: BLE001 - the server decides what a failure means
            self._tell(id=request["id"], error=str(error) or type(error).__name__)

    def do_send_text(self, to: str, text: str) -> str:
        # As a message: given a string, neonize turns every "@123" in it into a mention.
        return str(self.client.send_message(_jid(to), Message(conversation=text)).ID)

    def do_send_file(self, to: str, path: str, name: str, media_type: str) -> str:
        data = Path(path).read_bytes()
        if media_type in ("image/png", "image/jpeg"):
            message = self.client.build_image_message(data)
        else:
            message = self.client.build_document_message(data, title=name, filename=name, mimetype=media_type)
        return str(self.client.send_message(_jid(to), message).ID)

    def do_download(self, kind: str, message: str, path: str) -> None:
        whole = Message()
        getattr(whole, "videoMessage" if kind == "ptvMessage" else kind).ParseFromString(
            base64.b64decode(message)
        )
        Path(path).write_bytes(self.client.download_any(whole))

    def do_type(self, to: str) -> None:
        composing, text = ChatPresence.CHAT_PRESENCE_COMPOSING, ChatPresenceMedia.CHAT_PRESENCE_MEDIA_TEXT
        self.client.send_chat_presence(_jid(to), composing, text)

    def do_title(self, to: str) -> str:
        return str(self.client.get_group_info(_jid(to)).GroupName.Name)

    def do_pair(self, phone: str) -> str:
        return str(self.client.PairPhone(phone, show_push_notification=True))

    def do_logout(self) -> None:
        self.client.logout()


def main(folder: Path) -> None:
    os.umask(0o077)
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # neonize and Go print there
    for name in ("", "neonize.utils.log"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # two clients would corrupt the session's keys
        child = Child(folder, output)
        threading.Thread(target=child.serve, daemon=True).start()
        try:
            child.client.connect()
        except Exception as error:  # noqa: BLE001 - its last line is shown in the admin
            print(error, file=sys.stderr, flush=True)
        os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
