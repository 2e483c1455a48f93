"""Confinement for shell commands."""
