import os
from typing import Any

from channels.routing import ProtocolTypeRouter, URLRouter
from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.asgi import get_asgi_application
from django.urls import path, re_path
from servestatic import ServeStaticASGI

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mozi_site.settings")
pages = ServeStaticASGI(get_asgi_application(), max_age=0)

from bots.webchat.socket import ConversationSocket  # noqa: E402 - it needs Django set up

# Served from where they are installed, so there is no collectstatic step. Earlier apps override later ones.
for finder in reversed(list(finders.get_finders())):
    for storage in reversed(finder.storages.values()):  # type: ignore[attr-defined]
        pages.add_files(storage.location, prefix=settings.STATIC_URL)


async def refuse(scope: Any, receive: Any, send: Any) -> None:
    await send({"type": "websocket.close"})


sockets = [path("ws/conversations/<uuid:conversation_id>", ConversationSocket.as_asgi()), re_path("", refuse)]  # type: ignore[arg-type]
application = ProtocolTypeRouter({"http": pages, "websocket": URLRouter(sockets)})
