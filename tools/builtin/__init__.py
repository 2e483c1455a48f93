"""Every agent gets each `@tool` in these files."""
