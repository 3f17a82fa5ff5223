"""The figures and the code in the docs are recomputed and run, so that they cannot drift."""

import re

import pytest
from support import ROOT, TASKS

from panda_env.baselines.experiments import results

README = (ROOT / "README.md").read_text(encoding="utf-8")
RESULTS = (ROOT / "docs/results.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def headline():
    return {row["agent"]: row for row in results.scores("PandaMaze-v0")}


def test_the_results_page_and_the_readme_show_what_the_agents_score(headline):
    assert results.task_table(list(headline.values())).markdown() in RESULTS
    rows = re.findall(r"^\| ([\w -]+) \| ([\d.]+%) \| ([\d.]+) \|$", README, re.MULTILINE)
    assert len(rows) == 6
    for agent, success, ratio in rows:
        assert f"{success} at {ratio}" == results.brief(headline[agent])


@pytest.mark.parametrize(
    ("agent", "success", "ratio"),
    [
        ("oracle", 1, 1),
        ("flood-fill", 1, 1),
        ("neat-recurrent", 1, 1.01),
        ("neat", 0.84, 1.03),
        ("neat-sure", 1, 1.07),
    ],
)
def test_the_shipped_agents_keep_their_promises(agent, success, ratio, headline):
    assert headline[agent]["success_rate"] >= success
    assert headline[agent]["mean_ratio"] <= ratio


@pytest.mark.parametrize("task", TASKS[1:])
def test_the_harder_tasks_score_as_shown(task):
    assert results.task_table(results.scores(task)).markdown() in RESULTS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_of_a_page_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    if page.name == "jax.md":
        pytest.importorskip("jax")
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, {})
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()
