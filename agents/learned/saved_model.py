"""Loading a saved Stable-Baselines3 model without being told its algorithm."""

import importlib
import json
import zipfile
from pathlib import Path
from typing import Any

from panda_env.engine.sensors import SENSORS
from panda_env.errors import InputError

# PPO, A2C and TRPO share their policy classes, and acting needs nothing else.
_ALGORITHMS = {
    "stable_baselines3.common.policies": "stable_baselines3:PPO",
    "stable_baselines3.dqn.policies": "stable_baselines3:DQN",
    "sb3_contrib.common.recurrent.policies": "sb3_contrib:RecurrentPPO",
    "sb3_contrib.common.maskable.policies": "sb3_contrib:MaskablePPO",
    "sb3_contrib.ars.policies": "sb3_contrib:ARS",
    "sb3_contrib.qrdqn.policies": "sb3_contrib:QRDQN",
}


def load_model(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            policy_module = json.loads(archive.read("data"))["policy_class"]["__module__"]
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a saved Stable-Baselines3 model") from None
    package, name = _ALGORITHMS.get(policy_module, "stable_baselines3:PPO").split(":")
    try:
        model = getattr(importlib.import_module(package), name).load(path, device="cpu")
    except Exception as error:
        advice = " (it needs the sb3 extra)" * isinstance(error, ImportError)
        raise InputError(f"cannot load {path} as {name}{advice}: {error}") from error
    if getattr(model.action_space, "n", 0) != 3:
        raise InputError(
            f"{path} plays {model.action_space}, but a panda has {SENSORS} sensors and 3 actions"
        )
    return model
