"""Skill folders and archives for tests, and a ClawHub on loopback."""

import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


def skill_text(name, description="Does a thing.", body="Step one.", extra=""):
    return f"---\nname: {name}\ndescription: {description}\n{extra}\n---\n{body}\n"


def write_skill(root, name, *details, **more):
    (root / name).mkdir(parents=True, exist_ok=True)
    (root / name / "SKILL.md").write_text(skill_text(name, *details, **more))
    return root / name


def zipped(files, method=zipfile.ZIP_DEFLATED):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", method) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return output.getvalue()


class ClawHub(ThreadingHTTPServer):
    """`skills` maps (owner, slug) to files. Errors are plain text, as the real one's mostly are."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url, self.skills, self.requests = f"{self.origin}/api/v1", {}, []
        self.flagged, self.on_github, self.status = set(), set(), None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, path, query):
        if self.status:
            return self.status, "Rate limit exceeded"
        if path == "/api/v1/search":
            rows = [
                {
                    "slug": slug,
                    "ownerHandle": owner,
                    "version": "1.0.0",
                    "summary": f"<b>{slug}</b>",
                    "score": 1,
                }
                for owner, slug in self.skills
                if query["q"] in slug
                and not (query.get("nonSuspiciousOnly") == "true" and slug in self.flagged)
            ]
            return 200, {"results": rows}
        slug = query.get("slug") or path.rpartition("/")[2]
        found = [f for (o, s), f in self.skills.items() if s == slug and query.get("ownerHandle", o) == o]
        if len(found) != 1:
            return (409, "Ambiguous slug") if found else (404, "Skill not found")
        if path == f"/api/v1/skills/{slug}":
            moderation = {"isSuspicious": True, "isMalwareBlocked": False} if slug in self.flagged else None
            return 200, {
                "skill": {"slug": slug},
                "latestVersion": {"version": "1.0.0"},
                "moderation": moderation,
            }
        if path == f"/archive/{slug}":
            inside = {f"repo-1a2b/skills/{slug}/{name}": content for name, content in found[0].items()}
            return 200, zipped({"repo-1a2b/skills/aaa/SKILL.md": skill_text("aaa"), **inside})
        if path != "/api/v1/download":
            return 404, "No such route"
        if slug in self.on_github:
            return 200, {
                "sourceRef": "public-github",
                "path": f"skills/{slug}",
                "archiveUrl": f"{self.origin}/archive/{slug}",
            }
        return 200, zipped(found[0])


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        address = urlsplit(self.path)
        status, body = self.server.answer(address.path, dict(parse_qsl(address.query)))
        self.send_response(status)
        self.send_header(
            "Content-Type",
            {dict: "application/json", str: "text/plain", bytes: "application/zip"}[type(body)],
        )
        self.end_headers()
        self.wfile.write(
            body
            if isinstance(body, bytes)
            else (body if isinstance(body, str) else json.dumps(body)).encode()
        )

    def log_message(self, *arguments):
        pass
