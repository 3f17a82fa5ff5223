"""Agents that follow a written rule, a file each."""
