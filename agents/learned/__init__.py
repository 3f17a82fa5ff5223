"""Agents that other libraries trained."""
