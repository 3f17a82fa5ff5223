"""Comparing, recording and showing agents."""

from panda_env.baselines.demonstration import demo
from panda_env.baselines.evaluation.compare import compare
from panda_env.baselines.evaluation.episodes import Episode, Trial
from panda_env.baselines.evaluation.report import Comparison
from panda_env.baselines.evaluation.suites import MemorySuite, Suite
from panda_env.baselines.experiments.datasets import dataset
from panda_env.baselines.experiments.ppo_settings import Iteration
from panda_env.baselines.experiments.study import study
from panda_env.baselines.experiments.study_report import Study, Sweep
from panda_env.baselines.experiments.train_ppo import PpoRun, train_ppo
from panda_env.baselines.viewing.play import play
from panda_env.baselines.viewing.record import record
from panda_env.baselines.viewing.timelapse import timelapse
from panda_env.baselines.viewing.web.export import export_web
from panda_env.render.video import Video

__all__ = [
    "Comparison",
    "Episode",
    "Iteration",
    "MemorySuite",
    "PpoRun",
    "Study",
    "Suite",
    "Sweep",
    "Trial",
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
