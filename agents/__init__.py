"""Agents that play PandaMaze, and the evolution of NEAT networks."""

from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.evaluator import Evaluator
from panda_env.agents.neat.training.run import train
from panda_env.agents.registry import make_agent

__all__ = ["Evaluator", "NeatAgent", "make_agent", "train"]
