"""Keys in the forms that people paste them."""

import base64
import hashlib
import re

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from django.utils.translation import gettext as _

_PUBLIC_KEY = re.compile(r"(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\d+)\s+([A-Za-z0-9+/=]+)")


def host_key_in(text: str) -> str:
    """`type base64`, from a .pub file or a line of known_hosts or ssh-keyscan."""
    try:
        key = serialization.load_ssh_public_key(" ".join(_PUBLIC_KEY.findall(text)[0]).encode())
    except IndexError, ValueError, UnsupportedAlgorithm:
        raise ValueError(_("Expected a public key, such as ssh-ed25519 AAAA…")) from None
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def fingerprint(host_key: str) -> str:
    """As `ssh-keygen -l` prints it."""
    digest = hashlib.sha256(base64.b64decode(host_key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def unlocked(private_key: str, passphrase: str) -> tuple[str, str]:
    """The key's type, and the key in OpenSSH's format: paramiko cannot read PKCS #8."""
    # An environment variable or a YAML file may have escaped or indented the lines.
    data = "\n".join(line.strip() for line in private_key.replace("\\n", "\n").splitlines()).encode() + b"\n"
    load = serialization.load_ssh_private_key if b"OPENSSH" in data else serialization.load_pem_private_key
    try:
        try:
            key = load(data, None)
        except TypeError:
            key = load(data, passphrase.encode() or None)
        public = key.public_key().public_bytes(
            serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        )
        private = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        )
        kind = host_key_in(public.decode()).split()[0]
    except TypeError, ValueError, UnsupportedAlgorithm:
        raise ValueError(
            _(
                "Expected an Ed25519, ECDSA or RSA private key. If it has a passphrase, give that as the password."
            )
        ) from None
    return kind, private.decode()
