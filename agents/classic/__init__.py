"""Agents that follow a written rule, and learn nothing."""
