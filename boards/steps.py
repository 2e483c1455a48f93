"""What a chat's progress card calls each check."""

from django.utils.translation import gettext_lazy as _

STEPS = {
    "device_info": _("Reading the board's details…"),
    "device_resources": _("Checking disk, memory and load…"),
    "device_temperature": _("Checking the temperature…"),
    "device_processes": _("Checking the processes…"),
    "device_network": _("Checking the network…"),
    "device_cameras": _("Checking the cameras…"),
    "device_logs": _("Reading the logs…"),
    "device_robotics_status": _("Checking ROS 2…"),
    **dict.fromkeys(["device_file_read", "device_file_list"], _("Reading the board's files…")),
    **dict.fromkeys(["ros2_topic_list", "ros2_topic_info"], _("Checking ROS 2 topics…")),
    **dict.fromkeys(["ros2_topic_echo", "ros2_topic_hz"], _("Listening to a ROS 2 topic…")),
    **dict.fromkeys(["ros2_node_list", "ros2_node_info", "ros2_param_get"], _("Checking ROS 2 nodes…")),
    "ros2_service_list": _("Checking ROS 2 services…"),
    "ros2_pkg_list": _("Checking ROS 2 packages…"),
}
