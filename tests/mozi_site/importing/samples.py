"""Invented homes of the programs that Mozi imports from."""

import json

NOON = 1770000000000
SKILL = "---\nname: tmux\ndescription: Control tmux\n---\nUse tmux.\n"
CALL = {"id": "c1", "type": "function", "function": {"name": "exec", "arguments": '{"command": "ls"}'}}


def write(root, files):
    for name, content in files.items():
        if isinstance(content, list):
            content = "\n".join(json.dumps(line, ensure_ascii=False) for line in content)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(
            content if isinstance(content, str) else json.dumps(content, ensure_ascii=False),
            errors="backslashreplace",  # as JSON writes a lone surrogate
        )
    return root


def job(name, schedule, kind="agentTurn", **payload):
    payload = {"kind": kind, "message": f"Do {name}", **payload}
    return {"id": name, "name": name, "schedule": schedule, "payload": payload, "createdAtMs": NOON}


def entry(name, parent, role, content, **fields):
    return {
        "type": "message",
        "id": name,
        "parentId": parent,
        "message": {"role": role, "content": content, **fields},
    }


def openmozi(url="http://127.0.0.1:9/v1", key="sk-lab"):
    daily = {"kind": "cron", "expr": "0 18 * * 1-5", "tz": "America/New_York"}
    return {
        "config.local.json5": f"""// 我的配置
        {{providers: {{
            deepseek: {{apiKey: 'sk-deep'}}, doubao: {{apiKey: "sk-ark"}}, kimi: {{}},
            "custom-openai": {{id: "lab", baseUrl: "{url}", apiKey: "{key}",
                               models: [{{id: "big", contextWindow: 32768}}]}},
         }},
         channels: {{feishu: {{appId: "cli_1", appSecret: "fs", enabled: false}}, dingtalk: {{appKey: "half"}},
                     qq: {{appId: 102, clientSecret: "qs", enabled: false}},
                     wecom: {{corpId: "ww1", corpSecret: "ws", agentId: "1000002", token: "t", enabled: false,
                              encodingAESKey: "{"a" * 43}"}}}},
         agent: {{defaultProvider: "lab", defaultModel: "big", systemPrompt: "你是墨子。", temperature: 0}},
         skills: {{userDir: "~/.mozi/skills", disabled: ["greeting"]}}, server: {{port: 3000}},
        }}""",
        "config.json": {"providers": {"openai": {"apiKey": "shadowed"}}},
        "skills/tmux/SKILL.md": SKILL,
        "skills/tmux/scripts/list.sh": "tmux ls",
        "cron/jobs.json": {
            "jobs": [
                job("日报", daily, deliver=True, channel="feishu", to="oc_1"),
                job("water", {"kind": "every", "everyMs": 3600000, "anchorMs": NOON}, "systemEvent"),
                job("past", {"kind": "at", "atMs": NOON}),
            ]
        },
        "memory/index.json": {
            "entries": [{"content": "喜欢表格 ${HOME}", "metadata": {"timestamp": NOON, "tags": ["style"]}}]
        },
        "sessions/sessions.json": {"webchat:1": {"sessionId": "s1", "label": "Torque"}},
        "sessions/s1.jsonl": [
            {"type": "session", "version": 1, "sessionKey": "webchat:1", "timestamp": NOON},
            {"role": "user", "content": "List the files", "timestamp": NOON},
            {"role": "assistant", "content": None, "tool_calls": [CALL, CALL | {"id": "unanswered"}]},
            {"role": "tool", "tool_call_id": "c1", "content": "arm.log"},
            {"role": "tool", "tool_call_id": "stray", "content": "?"},
            {"role": "assistant", "content": "There is arm.log."},
        ],
        "sessions/feishu_ou_a.json": {
            "messages": [{"role": "user", "content": "My salary"}],
            "summary": "Earlier",
        },
        "sessions/feishu_ou_b.jsonl/2026_1.jsonl": [
            {"type": "session", "version": 3, "timestamp": "2026-05-01T01:00:00Z"},
            entry("a", None, "user", [{"type": "text", "text": "Hi"}, {"type": "image", "data": "AA"}]),
            entry("b", "a", "assistant", "Abandoned"),
            entry("c", "a", "assistant", [{"type": "toolCall", "id": "t", "name": "x", "arguments": {}}]),
            entry("d", "c", "toolResult", [{"type": "text", "text": "Done"}], toolCallId="t"),
        ],
    }


NANOBOT = {
    "config.json": {
        "agents": {"defaults": {"model": "old", "modelPreset": "main", "fallbackModels": ["cheap"]}},
        "modelPresets": {
            "main": {"model": "anthropic/claude-x", "provider": "auto", "max_tokens": 999},
            "cheap": {"model": "deepseek/deepseek-chat"},
        },
        "providers": {
            "openrouter": {"apiKey": "${ROUTER_KEY}"},
            "deepseek": {"api_key": "sk-deep"},
            "groq": {"apiKey": "${NOT_SET_ANYWHERE}"},
            "openai": {"apiKey": "", "apiBase": None},
        },
        "channels": {
            "dingtalk": {"enabled": True, "clientId": "d", "clientSecret": "s", "allowFrom": ["*", "u1"]},
            "wecom": {"botId": "b", "secret": "s"},
            "telegram": {"enabled": True, "token": "tg-secret"},
            "slack": {"enabled": False, "mode": "socket"},
        },
        "tools": {
            "mcpServers": {
                "local": {"type": None, "command": "demo", "args": ["-r"], "url": "", "tool_timeout": 30},
                "wiki": {"command": "", "url": "https://wiki.example/sse", "enabledTools": ["find"]},
            }
        },
    },
    "workspace/SOUL.md": "Be kind.",
    "workspace/HEARTBEAT.md": "- Check the arm",
    "workspace/USER.md": "# User\n\n- **Name**: (your name)\n- [ ] Casual\n- [x] Technical\n",
    "workspace/memory/MEMORY.md": "# Long-term Memory\n\nThis file stores important information.\n\n"
    "## Preferences\n\n(User preferences learned over time)\n\n- Tea\n  - green\n- 用中文回答\n\n---\n",
    "workspace/memory/history.jsonl": [
        {"timestamp": "2026-08-01 09:00", "content": "Asked for leave", "session_key": "dingtalk:u1"}
    ],
    "workspace/cron/jobs.json": {
        "jobs": [
            job("dream", {"kind": "every", "everyMs": 7200000}, "system_event"),
            job(
                "news",
                {"kind": "cron", "expr": "0 9 * * * 30", "tz": "Europe/Paris", "atMs": None},
                "agent_turn",
            ),
        ]
    },
    "sessions/w1/ZGluZ3RhbGs6dTE.jsonl": [
        {"_type": "metadata", "key": "dingtalk:u1", "created_at": "2026-08-01T09:00:00"},
        {"_type": "provider_state"},
        {"role": "user", "content": "I need leave", "timestamp": "2026-08-01T09:00:00"},
    ],
}
NANOBOT_TS = {
    "config.json": """{"agents": {"defaults": {"model": "openai:gpt-4o", "maxIterations": 12}},
        "providers": {"openai": {"apiKey": "sk-1"}, "deepseek": {"apiKey": "sk-2"}},
        "channels": {"whatsapp": {"enabled": true, "allowFrom": ["+1234567890"]},
            "email": {"enabled": true, "imapHost": "imap.example.com", "imapUsername": "bot@example.com",
                "imapPassword": "p", "smtpHost": "smtp.example.com", "smtpPassword": "p"}},
        "tools": {"approval": {"enabled": true,},}}""",
    "workspace/mcp.json": {"servers": [{"name": "files", "type": "stdio", "stdio": {"command": "npx"}}]},
}
OCTOBOT = {
    "config.json": {
        "agents": {
            "defaults": {"workspace": "~/.octobot/workspace", "model": "ark-1", "provider": "volcengine"}
        },
        "providers": {
            "volcengine": {"api_key": "k", "api_base": "https://ark.cn-beijing.volces.com/api/coding/v3"}
        },
        "tools": {"web": {"search": {"api_key": "tvly-1"}}},
        "channels": {"feishu": {"enabled": False, "app_id": "", "app_secret": ""}},
        "mcp": {"enabled": True, "servers": {"sqlite": {"command": "npx", "args": ["-y"]}}},
    },
    "workspace/skills/tmux/SKILL.md": SKILL,
}
