"""Turns the files that people bring into text and pictures."""
