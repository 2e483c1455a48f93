"""What the tests of bots share."""

import io

from PIL import Image

from agents import attachments
from agents.conversations import post
from agents.models import Conversation, Turn
from bots.models import Delivery, Inbound
from tests.support.emulator import Call, Say
from tests.support.waiting import eventually

WRITE = Say(calls=[Call("write_file", {"path": "note.txt", "content": "x"})])


def settled():
    """Nothing is left to read, run or send."""
    eventually(
        lambda: (
            not (
                Inbound.objects.filter(state__in=["received", "command"]).exists()
                or Turn.objects.filter(state__in=["queued", "running"]).exists()
                or Delivery.objects.filter(state="pending").exists()
            )
        )
    )


def png():
    Image.new("RGB", (8, 8), "red").save(output := io.BytesIO(), "PNG")
    return output.getvalue()


def say_file(name, data):
    conversation = Conversation.objects.get()
    row = attachments.write(conversation.pk, name, data)
    row.save()
    return post(conversation.pk, "", files=[row.part])


def long_answer():
    sections = []
    for n in range(7):
        prose = "".join(f"第{n}节第{k}句：电机温度正常，继续观察一段时间再作判断。" for k in range(98))
        table = f"| 电机 | 温度 |\n|---|---|\n| 电机{n}甲 | {n}1.5度 |\n| 电机{n}乙 | {n}2.5度 |"
        code = "\n".join(f"    check_{n}_{k}(motor, limit=80)" for k in range(6))
        sections.append(f"## 标题{n}\n\n{prose}\n\n{table}\n\n```python\ndef part_{n}():\n{code}\n```")
    return "\n\n".join(sections) + "\n\n全文结束。"
