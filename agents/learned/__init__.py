"""Agents that deep RL trained: our LSTM, and the user's own models with their pipelines."""
