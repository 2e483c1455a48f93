from mozi_site.management.reference import commands, settings, tools

PAGES = {
    "docs/commands.md": commands.page,
    "docs/slash-commands.md": commands.slash_page,
    "docs/settings.md": settings.page,
    "docs/tool-reference.md": tools.page,
}
