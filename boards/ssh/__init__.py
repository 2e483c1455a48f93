"""SSH without Django's models. paramiko is imported on first use, on one of the pool's threads."""
