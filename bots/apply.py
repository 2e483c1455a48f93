from bots.models import Bot
from tools.apply import Section


class Bots(Section[Bot]):
    name = "bots"
    model = Bot
    order = 40
    fields = ("agent", "platform", "enabled")
