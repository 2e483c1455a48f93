"""A tool's context, for calling a tool without a turn."""

from dataclasses import dataclass, field

from tools.base import Output


@dataclass
class Call:
    space: object
    space_id: int = 1
    person_id: int = 1
    conversation_id: str = "conversation"
    call_id: str = "call"
    time_zone: str = "Asia/Shanghai"
    shown: str = ""
    asked: list = field(default_factory=list)

    async def workspace(self):
        return self.space

    def was_shown(self, text):
        return text in self.shown

    async def ask_model(self, prompt, images=()):
        self.asked.append((prompt, images))
        return "A red square."

    async def output(self, tool, **arguments):
        result = await tool.run(self, arguments)
        return Output(result) if isinstance(result, str) else result

    async def __call__(self, tool, **arguments):
        return (await self.output(tool, **arguments)).text

    async def assess(self, tool, **arguments):
        return await tool.assess(self, arguments)
