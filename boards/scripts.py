"""The fixed read-only checks, as shell code. Those that print `name: value` lines become columns in a table."""

import re

from boards.models import Board
from boards.shell import find_setup

_MODEL = r"""
model=$(cat /proc/device-tree/model /sys/class/dmi/id/product_name 2>/dev/null | tr '\0' '\n' | head -1)
echo "model: ${model:-$(uname -m) machine}"
"""

INFO = rf"""
echo "host name: $(uname -n)"
{_MODEL}
[ -r /sys/class/socinfo/board_id ] && echo "RDK board id: $(cat /sys/class/socinfo/board_id)"
[ -r /etc/version ] && echo "image version: $(head -1 /etc/version)"
[ -r /etc/nv_tegra_release ] && echo "L4T: $(head -1 /etc/nv_tegra_release)"
echo "system: $(. /etc/os-release; echo "$PRETTY_NAME")"
echo "kernel: $(uname -rm)"
echo "cores: $(nproc)"
awk '{{printf "up for: %dd %dh %dm\n", $1/86400, $1%86400/3600, $1%3600/60}}' /proc/uptime
echo "clock: $(date -Iseconds)"
"""

RESOURCES = r"""
echo "load: $(cut -d' ' -f1-3 /proc/loadavg) on $(nproc) cores"
awk '/^MemTotal/{t=$2} /^MemAvailable/{a=$2} END{printf "memory: %d%% of %d MB\n", 100-100*a/t, t/1024}' /proc/meminfo
df -lh --output=pcent,size,avail,ipcent,target -x tmpfs -x devtmpfs -x squashfs 2>/dev/null |
  awk 'NR>1 {print "disk " $5 ": " $1 " of " $2 ", " $3 " free, inodes " $4}'
"""

TEMPERATURE = r"""
{
for zone in /sys/class/thermal/thermal_zone*; do
  heat=$(cat "$zone/temp" 2>/dev/null) && echo "$heat $(cat "$zone/type") (zone ${zone##*zone})"
done | awk '{heat=$1; $1=""; printf "%s: %.1f °C\n", substr($0, 2), heat/1000}'
for core in /sys/devices/system/bpu/bpu*; do
  ratio=$(cat "$core/ratio" 2>/dev/null) && echo "${core##*/} load: $ratio%"
done
} | grep . || echo "temperature: this machine shows no sensors"
"""

NETWORK = r"""
if command -v ip >/dev/null; then ip -brief address; echo; ip route; else cat /proc/net/dev; fi
echo; grep ^nameserver /etc/resolv.conf
[ -r /proc/net/wireless ] && cat /proc/net/wireless
command -v ss >/dev/null && ss -ltun | head -60
true
"""

CAMERAS = r"""
shopt -s nullglob; nodes=(/dev/video* /dev/media*)
[ ${#nodes[@]} = 0 ] && echo "There is no /dev/video* or /dev/media*. An RDK's MIPI camera may have neither."
for node in "${nodes[@]:0:16}"; do
  echo "$node: $(cat "/sys/class/video4linux/${node##*/}/name" 2>/dev/null)"
  users=$(fuser "$node" 2>/dev/null) && echo "  opened by the processes $users"
  [[ $node = /dev/video* ]] || continue
  timeout 1 v4l2-ctl -d "$node" --list-formats-ext 2>/dev/null | grep -v Interval | head -20
done
echo "USB devices:"; cat /sys/bus/usb/devices/*/product 2>/dev/null
echo "Kernel messages:"
dmesg 2>&1 | grep -iE 'uvc|mipi|csi[^a-z]|camera|video|usb .*disconnect|not permitted' | tail -15
true
"""

ROBOTICS = r"""
echo "setup script: ${setup:-none found}"
echo "ROS distribution: ${ROS_DISTRO:-none}"
echo "ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}"
echo "middleware: ${RMW_IMPLEMENTATION:-default}"
echo "failed services:" $(timeout 3 systemctl --failed --plain --no-legend 2>/dev/null | cut -d' ' -f1)
command -v ros2 >/dev/null || { echo "ros2: not installed, or its setup script was not found"; exit; }
echo "nodes:" $(timeout 6 ros2 node list 2>&1 || echo "(failed or timed out)")
echo "topics:" $(timeout 6 ros2 topic list 2>&1 || echo "(failed or timed out)")
"""


def health(board: Board) -> str:
    return rf"""{_MODEL}
{find_setup(board)}; echo "setup: $setup"
echo "temperature: $(cat /sys/class/thermal/thermal_zone*/temp 2>/dev/null | sort -n | tail -1)"
echo "disk: $(df --output=pcent / | tail -1 | tr -dc 0-9)"
echo "load: $(cut -d' ' -f1 /proc/loadavg)"
"""


def facts(output: str) -> dict[str, str]:
    return {
        name: value.strip()
        for name, value in re.findall(r"^([^\n]{1,80}?):(?: |$)(.*)", output, re.MULTILINE)
    }
