"""The paths on a board that are read only with approval."""

import fnmatch
import re
from collections.abc import Iterable

ALWAYS = (
    *(".ssh", ".gnupg", ".aws", ".kube", ".docker", ".netrc", ".git-credentials", ".env", ".*_history"),
    *(
        ".env.*",
        "*.env",
        ".htpasswd",
        ".pgpass",
        ".my.cnf",
        ".npmrc",
        ".pypirc",
        ".smbcredentials",
        ".vnc/passwd",
    ),
    *("id_dsa*", "*.ppk", "*.jks", "/etc/ppp/*-secrets", "/etc/hostapd", "/etc/mosquitto/passwd"),
    *("id_rsa*", "id_ecdsa*", "id_ed25519*", "*.key", "*.pem", "*.p12", "*.pfx", "ssh_host_*_key"),
    *("/etc/shadow*", "/etc/gshadow*", "/etc/security/opasswd", "/var/backups/*shadow*"),
    *("/etc/ssl/private", "/etc/dropbear", "/etc/wireguard", "/etc/netplan", "/run/netplan"),
    *("wpa_supplicant*.conf", "system-connections"),
    # These hold other processes' secrets, or lose what is read from them.
    *(
        "/proc/*/environ",
        "/proc/*/mem",
        "/proc/kcore",
        "/proc/kmsg",
        "/sys/kernel/debug",
        "/sys/kernel/tracing",
    ),
)


def split(pattern: str) -> tuple[str, str]:
    """An absolute pattern's leading folders, which have no wildcard, and the rest."""
    names = pattern.split("/")
    count = next((n for n, name in enumerate(names) if re.search(r"[*?\[{]", name)), len(names))
    return "/".join(names[:count]) or "/", "/".join(names[count:])


def matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    """Matches absolute paths. A pattern covers all that is under it; without a leading slash, at any depth."""
    whole = [pattern if pattern.startswith("/") else f"*/{pattern}" for pattern in patterns]
    spellings = (pattern.rstrip("/") + ending for pattern in whole for ending in ("", "/*"))
    return re.compile("|".join(map(fnmatch.translate, spellings)), re.IGNORECASE)
