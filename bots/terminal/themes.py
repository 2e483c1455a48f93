from dataclasses import dataclass


@dataclass(frozen=True)
class Look:
    accent: str
    code: str  # a theme of rich's for code
    colour: bool = True


THEMES = {
    "dark": Look("cyan", "ansi_dark"),
    "light": Look("blue", "ansi_light"),
    "monokai": Look("magenta", "monokai"),
    "plain": Look("default", "ansi_dark", colour=False),
}
