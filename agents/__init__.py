"""Agents that play PandaMaze, and the evolution of NEAT networks."""

from panda_env.agents.base import Agent
from panda_env.agents.learned.lstm import LstmAgent
from panda_env.agents.learned.model import Model
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.batch import NetworkBatch
from panda_env.agents.neat.evaluator import Evaluator, Games
from panda_env.agents.neat.genetics.population import Population
from panda_env.agents.neat.training.callbacks import Generation
from panda_env.agents.neat.training.run import train
from panda_env.agents.registry import make_agent
from panda_env.agents.runs.run import Run

__all__ = [
    "Agent",
    "Evaluator",
    "Games",
    "Generation",
    "LstmAgent",
    "Model",
    "NeatAgent",
    "NetworkBatch",
    "Population",
    "Run",
    "make_agent",
    "train",
]
