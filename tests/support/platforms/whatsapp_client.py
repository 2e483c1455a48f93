"""Copied to sitecustomize.py, this stands in for the networked methods of neonize's client in a child process.

The rest is real: the child, neonize's event dispatch, its message builders and its protobufs.
"""

import base64
import json
import os
import sys
import traceback
from pathlib import Path
from urllib.request import ProxyHandler, build_opener


def install():
    import neonize.client
    from neonize import exc
    from neonize.proto import Neonize_pb2 as proto
    from neonize.utils.jid import build_jid

    class Client(neonize.client.NewClient):
        def _open(self, path, fields):
            return build_opener(ProxyHandler({})).open(f"{self.url}/{path}", json.dumps(fields).encode())

        def _call(self, path, error=RuntimeError, /, **fields):
            answer = json.load(self._open(path, fields))
            if "error" in answer:
                raise error(answer["error"])
            return answer.get("result")

        def connect(self):
            store = Path(self.name)
            linked = store.exists()
            self.url = (store if linked else Path(__file__).with_name("url")).read_text()
            for line in self._open("events", {"linked": linked, "environment": list(os.environ)}):
                kind, value = json.loads(line)
                if kind == "qr":
                    self.event._qr(self, value.encode())
                elif kind == "session":
                    store.write_text(self.url)
                elif kind == "panic":
                    print(f"panic: {value}\n\ngoroutine 1 [running]:", file=sys.stderr, flush=True)
                    os._exit(2)
                else:
                    data = base64.b64decode(value)
                    try:
                        self.event.execute(0, data, len(data), kind)
                    except Exception:  # noqa: BLE001 - as ctypes does with a callback's exception
                        traceback.print_exc()
                    self._call("handled")
            raise exc.NeonizeError("websocket closed")

        def get_me(self):
            phone = build_jid("15550000001")
            phone.Device = 16
            return proto.Device(JID=phone, LID=build_jid("900000000000001", "lid"))

        def get_lid_from_pn(self, jid):
            return build_jid(*self._call("other", exc.GetJIDFromStoreError, user=jid.User))

        get_pn_from_lid = get_lid_from_pn

        def get_group_info(self, jid):
            return proto.GroupInfo(GroupName=proto.GroupName(Name=jid.User.title()))

        def send_message(self, to, message):
            to.SerializeToString()  # as the real one does: it fails if a required field is missing
            encoded = base64.b64encode(message.SerializeToString()).decode()
            return proto.SendResponse(
                ID=self._call("send", exc.SendMessageError, to=to.User, message=encoded)
            )

        def send_chat_presence(self, jid, state, media):
            self._call("typing", to=jid.User)

        def upload(self, binary, media_type=None):
            path = self._call("upload", data=base64.b64encode(binary).decode())
            return proto.UploadResponse(url=path, DirectPath=path, FileLength=len(binary))

        def download_any(self, message):
            ((_field, medium),) = message.ListFields()
            return base64.b64decode(self._call("download", exc.DownloadError, path=medium.directPath))

        def PairPhone(self, phone, show_push_notification):
            return self._call("pair", exc.PairPhoneError, phone=phone)

        def logout(self):
            self._call("logout")

    neonize.client.NewClient = Client


if "bots.platforms.whatsapp.child" in sys.orig_argv:
    try:
        install()
    except BaseException:  # noqa: BLE001 - Python would carry on, and the real client would connect
        traceback.print_exc()
        os._exit(70)
