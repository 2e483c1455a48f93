"""Which addresses are public, and which others an admin's rule opens."""

import ipaddress
import re
from dataclasses import dataclass

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
# Cloud metadata services that `is_global` takes for public: Azure's, and Oracle's in older Pythons.
_METADATA = (ipaddress.ip_network("168.63.129.16"), ipaddress.ip_network("192.0.0.0/24"))
_HOST = re.compile(r"(\*\.)?([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z][a-z0-9_-]*")


def unwrap(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def is_public(address: Address) -> bool:
    address = unwrap(address)
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in n for n in _METADATA)


@dataclass(frozen=True)
class Rule:
    target: Network | str  # a network, a host name, or *.domain
    port: int | None = None

    @classmethod
    def parse(cls, text: str, port: int | None = None) -> Rule:
        """Raises ValueError."""
        name = text.strip().rstrip(".").encode("idna").decode().lower()
        return cls(name if _HOST.fullmatch(name) else ipaddress.ip_network(name, strict=False), port)

    def allows(self, host: str, address: Address, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if not isinstance(self.target, str):
            return unwrap(address) in self.target
        host = host.lower().rstrip(".")
        return host.endswith(self.target[1:]) if self.target.startswith("*.") else host == self.target
