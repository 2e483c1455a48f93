"""A request, read the same way whichever wire it came on."""

from dataclasses import dataclass
from functools import cached_property


def text_of(content):
    if isinstance(content, str):
        return content
    return "\n\n".join(part["text"] for part in content or () if "text" in part)


@dataclass
class Received:
    wire: str
    path: str
    headers: dict
    raw: bytes
    body: dict
    rejection: str = ""  # why the emulator refused it
    abandoned: bool = False  # the client hung up before the reply's end

    @property
    def model(self):
        return self.body["model"]

    @cached_property
    def messages(self):
        """(role, text) pairs; the roles are system, user, assistant and tool."""
        system = text_of(self.body.get("system") or self.body.get("instructions"))
        pairs = [("system", system)] if system else []
        for item in self.body.get("messages") or self.body.get("input") or ():
            content = item.get("content")
            parts = content if isinstance(content, list) else []
            results = [text_of(part["content"]) for part in parts if part["type"] == "tool_result"]
            if item.get("type") == "function_call_output":
                results = [text_of(item["output"])]
            pairs += [("tool", result) for result in results]
            if not results or len(parts) > len(results):
                pairs.append((item.get("role", "assistant").replace("developer", "system"), text_of(content)))
        return pairs

    @property
    def system(self):
        return "\n\n".join(text for role, text in self.messages if role == "system")

    @property
    def tool_names(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def last_user_text(self):
        return next((text for role, text in reversed(self.messages) if role == "user"), "")

    @property
    def tool_results(self):
        """Those after the last assistant message."""
        results = []
        for role, text in self.messages:
            results = [] if role == "assistant" else [*results, text] if role == "tool" else results
        return results

    @property
    def image_count(self):
        items = self.body.get("messages") or self.body["input"]
        parts = [part for item in items if isinstance(item.get("content"), list) for part in item["content"]]
        return sum("image" in part["type"] for part in parts)
