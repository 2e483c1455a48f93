"""Stands in for `ros2`, with the outputs and hangs of ros2cli 0.18 (Humble). It logs each call to ~/ros2.log.

The camera's topic is silent until ~/camera-on exists.
"""

import argparse
import json
import os
import subprocess
import sys
import time

HOME = os.environ["HOME"]
TOPICS = {
    "/camera/image": "sensor_msgs/msg/Image",
    "/cmd_vel": "geometry_msgs/msg/Twist",
    "/imu": "sensor_msgs/msg/Imu",
}
GRAMMAR = {
    "topic list": "-t",
    "topic info": "-v name",
    "topic echo": "--once --field= name",
    "topic hz": "name",
    "topic pub": "--once -t= -r= name type values",
    "node list": "",
    "node info": "name",
    "service list": "-t",
    "service call": "name type values",
    "param list": "name",
    "param get": "name parameter",
    "param set": "name parameter value",
    "pkg list": "",
}


def repeat(text):
    while True:
        print(text, end="")  # buffered in a pipe, as the real one's output is
        time.sleep(0.05)


def sample(name, text):
    if name not in TOPICS:
        print(f"WARNING: topic [{name}] does not appear to be published yet")
    repeat(
        text if name == "/imu" or (name == "/camera/image" and os.path.exists(f"{HOME}/camera-on")) else ""
    )


def launch(package, file, *_settings):
    if package != "camera":
        sys.exit(f"Package '{package}' not found")
    node = subprocess.Popen(["sleep", "3000.5"])
    print(f"[INFO] [camera-1]: process started with pid [{node.pid}]")
    try:
        node.wait()
    except KeyboardInterrupt:
        print("[WARNING] [launch]: user interrupted with ctrl-c (SIGINT)")


def main(words):
    with open(f"{HOME}/ros2.log", "a") as log:
        print(json.dumps({"words": words, "domain": os.environ.get("ROS_DOMAIN_ID")}), file=log)
    if words[0] == "launch":
        return launch(*words[1:])
    verb, parser = " ".join(words[:2]), argparse.ArgumentParser()
    for item in GRAMMAR[verb].split():
        parser.add_argument(
            item.rstrip("="), action="store_true" if item[0] == "-" and item[-1] != "=" else "store"
        )
    given = parser.parse_args(words[2:])
    name = getattr(given, "name", "")
    if verb.startswith("param") and name != "/camera":
        sys.exit("Node not found")
    match verb:
        case "topic list":
            print("\n".join(f"{topic} [{kind}]" if given.t else topic for topic, kind in TOPICS.items()))
        case "topic info" if name in TOPICS:
            print(f"Type: {TOPICS[name]}\nPublisher count: 1\nSubscription count: 0")
        case "topic info":
            sys.exit(f"Unknown topic '{name}'")
        case "topic echo":
            sample(name, "imu_link\n---\n" if given.field else "header:\n  frame_id: imu_link\n---\n")
        case "topic hz":
            sample(name, "average rate: 30.012\n\tmin: 0.031s max: 0.035s std dev: 0.00100s window: 30\n")
        case "topic pub" if name == "/cmd_vel":
            print("publisher: beginning loop")
            for number in range(int(given.t or 1)):
                print(f"publishing #{number + 1}: {given.values}\n")
        case "topic pub":
            repeat("Waiting for at least 1 matching subscription(s)...\n")
        case "node list":
            print("/camera\n/imu_driver")
        case "node info":
            print(f"{name}\n  Subscribers:\n\n  Publishers:\n    /camera/image: sensor_msgs/msg/Image")
        case "service list":
            print("/camera/reset [std_srvs/srv/Trigger]\n/arm/home [std_srvs/srv/Trigger]")
        case "service call" if name in ("/camera/reset", "/arm/home"):
            print(f"requester: making request: {given.values}\n")
            if name == "/arm/home":
                repeat("")
            print("response:\nstd_srvs.srv.Trigger_Response(success=True, message='')\n")
        case "service call":
            print("waiting for service to become available...")
            repeat("")
        case "param list":
            print("  exposure")
        case "param get":
            print("Integer value is: 5")
        case "param set" if given.value.lstrip("-").isdigit():
            print("Set parameter successful")
        case "param set":
            print("Setting parameter failed: Wrong parameter type", file=sys.stderr)
        case "pkg list":
            print("camera\nrclpy")
    return None


if __name__ == "__main__":
    main(sys.argv[1:])
