"""The device and ROS 2 tools: each `@tool` in these files. They are imported only where there is a board."""
