"""What the settings page cannot read from a field's own help."""

VARIABLES = {
    "MOZI_HOME": "Holds the database, key, workspaces and logs. By default `~/.local/share/mozi`, on Linux.",
    "DATABASE_URL": "PostgreSQL, in place of SQLite in the home",
    "REDIS_URL": "Redis, for [several processes](deploy.md)",
    "MOZI_SECRET_KEY": "Signs logins and encrypts secrets. By default generated into `secret.key` in the home. "
    "Without it, stored secrets cannot be read.",
    "MOZI_PUBLIC_URL": "The address behind a proxy. It sets the allowed host, the trusted origin and secure cookies.",
    "PORT": "By default the port chosen in `mozi onboard`, or 3000",
    "LOG_LEVEL": "By default `info`. Logs go to standard error and to `logs/mozi.log`, kept as six files of 10 MB.",
    "MOZI_TURN_SLOTS": "Turns that one worker runs at once",
    "MOZI_DRAIN_SECONDS": "How long SIGTERM waits for running turns. The rest resume elsewhere, or at the next start.",
    "MOZI_USER_SKILLS": "A folder of [skills](skills.md), by default `~/.agents/skills`",
    "MOZI_SKILL_PATH": "More folders of skills, separated by colons",
    "MOZI_CLAWHUB_URL": "ClawHub or a mirror. An empty value switches it off.",
    "MOZI_CHROMIUM": "The browser tool's program. By default Chromium or Chrome on `PATH`.",
    "MOZI_CHROMIUM_SANDBOX": "Chromium's own sandbox. It needs user namespaces, and is always off for root.",
    "MOZI_WEATHER_URL": "The weather tool's service",
    "MOZI_ADMIN_PASSWORD": "The admin's password, for `mozi onboard`",
    "MOZI_API_KEY": "The provider's key, for `mozi onboard`",
}

# The default and the meaning of each key that a section reads in its own way.
KEYS = {
    "providers.preset": ("the name", "One of the [presets](providers.md#presets)."),
    "providers.models": ("the preset's", "Ids, or entries with the keys below."),
    "models.id": ("required", "The provider's name for the model."),
    "people.groups": ("", "Groups are created as they are named."),
    "people.password": ("", "Without one, the person needs an invitation or a sign-in method."),
    "people.superuser": ("`false`", "Has every right."),
    "people.staff": ("as `superuser`", "May open the admin."),
    "people.active": ("`true`", "Off refuses the person everywhere."),
    "agents.model": ("required", "As `provider/id`."),
    "agents.fallbacks": ("", "Models to try next, in order."),
    "agents.tools": (
        "",
        "[Rules](approvals.md#rules) by tool: `allow`, `ask`, `deny` or `{decision, approvers}`.",
    ),
    "agents.skills": ("`all`", "Or `{only: [names]}`, or `{except: [names]}`."),
    "mcp_servers.agents": ("", "Their names, or each one's list of tools."),
    "mcp_servers.every_agent": ("on without `agents`", "Agents that are not listed get all its tools."),
    "mcp_servers.type": ("", "Another spelling of `transport`."),
    "bots.allow_from": ("", "Senders' platform ids. They may use the agent at once."),
    "search_services.kind": ("the name", "One of the [kinds](tools.md#search)."),
    "plugins.enabled": ("`true`", ""),
    "skills.files": ("", "Each path, with its text or `{base64: …}`."),
    "shared_memories.tags": ("", "A list."),
    "calendar_days.working": ("`false`", "Off for a shutdown day, on for an extra working day."),
    "jobs.schedule": ("required", "A [schedule](scheduling.md#schedules)."),
    "jobs.bot": ("required", "The bot that delivers it."),
    "jobs.group": ("", "A group chat's title or platform id. Empty means the owner's private chat."),
    "jobs.approved_tools": ("", "Tools that run without asking."),
}
