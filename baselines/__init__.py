"""Comparing, recording and showing agents."""

from panda_env.baselines.demonstration import demo
from panda_env.baselines.evaluation.comparison import compare
from panda_env.baselines.evaluation.episodes import Episode
from panda_env.baselines.evaluation.report import Comparison
from panda_env.baselines.evaluation.suite import Suite
from panda_env.baselines.experiments.datasets import dataset
from panda_env.baselines.experiments.ppo_run import train_ppo
from panda_env.baselines.experiments.studies import study
from panda_env.baselines.experiments.study_reports import Study, Sweep
from panda_env.baselines.viewing.playing import play
from panda_env.baselines.viewing.recording import record
from panda_env.baselines.viewing.timelapses import timelapse
from panda_env.baselines.viewing.web.export import export_web
from panda_env.render.video import Video

__all__ = [
    "Comparison",
    "Episode",
    "Study",
    "Suite",
    "Sweep",
    "Video",
    "compare",
    "dataset",
    "demo",
    "export_web",
    "play",
    "record",
    "study",
    "timelapse",
    "train_ppo",
]
