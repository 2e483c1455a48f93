"""The device and ROS 2 tools. Imported only where there is a board."""

from boards.toolset import device, files, launch, ros2

TOOLS = [*device.TOOLS, *files.TOOLS, *ros2.TOOLS, *launch.TOOLS]
