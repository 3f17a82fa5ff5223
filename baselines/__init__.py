"""Comparing, recording and showing agents."""

from panda_env.baselines.comparison import compare
from panda_env.baselines.demonstration import demo
from panda_env.baselines.playing import play
from panda_env.baselines.populations import timelapse
from panda_env.baselines.recording import record
from panda_env.baselines.studies import study
from panda_env.baselines.web.export import export_web

__all__ = ["compare", "demo", "export_web", "play", "record", "study", "timelapse"]
