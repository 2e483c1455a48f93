from aiohttp import web

from tests.support.platforms.base import WebEmulator


class Speech(WebEmulator):
    """A provider's /audio/transcriptions."""

    def routes(self):
        self.heard, self.usage = [], {}
        return [web.post("/v1/audio/transcriptions", self._transcribe)]

    async def _transcribe(self, request):
        form = await request.post()
        self.require("." in form["file"].filename, "the format is read from the file's name")
        self.heard.append((form["model"], form["file"].file.read()))
        return web.json_response({"text": "check the camera"} | self.usage)
