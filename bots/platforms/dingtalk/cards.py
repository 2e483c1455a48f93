"""DingTalk's interactive cards, on the public templates that its SDK names."""

import json
import uuid
from contextlib import suppress
from typing import Any

from dingtalk_stream import AICardStatus

from bots.platforms.dingtalk.api import Api
from bots.platforms.errors import Permanent
from bots.platforms.messages import Outgoing

_WITH_BUTTONS = "1366a1eb-bc54-4859-ac88-517c56a9acb1.schema"
_STREAMING = "382e4302-551d-4880-bf29-a30acfab2e71.schema"
_ONLY_TEXT = json.dumps({"order": ["msgContent"]})


async def _deliver(api: Api, robot: str, message: Outgoing, template: str, data: dict[str, str]) -> None:
    origin = message.origin
    if origin.is_group:
        space, target = f"IM_GROUP.{origin.chat_id}", {"imGroupOpenDeliverModel": {"robotCode": robot}}
    else:
        space, target = f"IM_ROBOT.{origin.sender.id}", {"imRobotOpenDeliverModel": {"spaceType": "IM_ROBOT"}}
    body = {
        "cardTemplateId": template,
        "outTrackId": message.key,
        "cardData": {"cardParamMap": data},
        "callbackType": "STREAM",
        "imGroupOpenSpaceModel": {"supportForward": not message.buttons},
        "imRobotOpenSpaceModel": {"supportForward": not message.buttons},
        "openSpaceId": f"dtv1.card//{space}",
    }
    answer = await api.call("POST", "card/instances/createAndDeliver", body | target)
    for result in (answer.get("result") or {}).get("deliverResults") or ():
        if result.get("success") is False:
            raise Permanent(str(result.get("errorMsg")))


async def send_with_buttons(api: Api, robot: str, message: Outgoing, text: str) -> None:
    buttons = [
        {"text": button.label, "id": button.value, "color": "gray" if number else "blue", "request": True}
        for number, button in enumerate(message.buttons)
    ]
    data = {"markdown": text, "tips": "", "sys_full_json_obj": json.dumps({"msgButtons": buttons})}
    await _deliver(api, robot, message, _WITH_BUTTONS, data)


def after_click(text: str, *, decided: bool) -> dict[str, Any]:
    """A decision is shown to the chat, and a refusal only to whoever clicked."""
    options = {"cardUpdateOptions": {"updateCardDataByKey": True, "updatePrivateDataByKey": True}}
    if not decided:
        return options | {"userPrivateData": {"cardParamMap": {"tips": text}}}
    return options | {"cardData": {"cardParamMap": {"tips": text, "sys_full_json_obj": '{"msgButtons": []}'}}}


async def open_stream(api: Api, robot: str, message: Outgoing, text: str) -> None:
    data = {"flowStatus": AICardStatus.INPUTING.value, "msgContent": text, "sys_full_json_obj": _ONLY_TEXT}
    await _deliver(api, robot, message, _STREAMING, data)


async def write(api: Api, card_id: str, text: str, *, last: bool) -> None:
    update = {"outTrackId": card_id, "guid": uuid.uuid4().hex, "key": "msgContent", "content": text}
    await api.call("PUT", "card/streaming", update | {"isFull": True, "isFinalize": last, "isError": False})
    if last:
        data = {
            "flowStatus": AICardStatus.FINISHED.value,
            "msgContent": text,
            "sys_full_json_obj": _ONLY_TEXT,
        }
        with suppress(Permanent):  # the text is already whole
            await api.call(
                "PUT", "card/instances", {"outTrackId": card_id, "cardData": {"cardParamMap": data}}
            )
