"""The tables of training seeds on the results page."""

import json
from functools import partial

from panda_env.baselines import compare, results


def test_a_run_is_measured_once_and_kept(tmp_path, monkeypatch):
    monkeypatch.setitem(results._EVOLVED, "tiny", {"preset": "classic", "population": 5})
    monkeypatch.setattr(results, "compare", partial(compare, seeds="101-110"))
    figures = results.measured(tmp_path, "tiny", 1)
    again = compare({"it": tmp_path / "tiny-1.json"}, suite=True, seeds="101-110")
    assert figures["suite score"] == again["it"]["suite_score"]
    assert figures["million steps"] > 150 * 5 * 20 * 5 / 1e6  # no game has under five actions
    monkeypatch.delattr(results, "train")
    assert results.measured(tmp_path, "tiny", 1) == figures


def test_the_tables_give_the_median_and_the_range(tmp_path):
    for name in (results.PPO, *results._EVOLVED, *results._ABLATIONS):
        for seed in range(1, 6):
            figures = dict.fromkeys(results._STYLES, 1) | {"suite score": seed**2 / 100}
            record = tmp_path / f"{name.replace(' ', '-')}-{seed}-measured.json"
            record.write_text(json.dumps(figures))
    ppo, crumbs, *_ = results.learner_tables(tmp_path)["learners"].rows
    assert ppo[:4] == ["ppo-recurrent", "3", "0.040 (0.010–0.090)", "1.000"]
    assert crumbs[:3] == ["neat-crumbs", "5", "0.090 (0.010–0.250)"]
