"""The figures and the code in the docs are recomputed and run, so that they cannot drift."""

import operator
import re
from importlib.util import find_spec

import pytest
from support import ROOT, TASKS

from panda_env.agents import make_agent
from panda_env.agents.registry import AGENT_NAMES
from panda_env.baselines import blocks_results, compare, memory_results, results
from panda_env.baselines.evaluation.report import trial_cell
from panda_env.baselines.evaluation.suites import efficiency_table, success_table

README = (ROOT / "README.md").read_text(encoding="utf-8")
RESULTS = (ROOT / "docs/results.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def played():
    return {task: results.scores(task) for task in TASKS}


@pytest.fixture(scope="module")
def headline(played):
    return {row["agent"]: row for row in played["PandaMaze-v0"]}


def rows_of(table):
    header, _, *rows = (line.strip("| ").split(" | ") for line in table.strip().splitlines())
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def table(name):
    return rows_of(re.search(f"<!-- {name} -->(.*?)<!-- end -->", RESULTS, re.DOTALL)[1])


SUITE = table("suite")


@pytest.mark.slow
def test_the_results_page_and_the_readme_show_what_the_agents_score(headline):
    assert results.task_table(list(headline.values())).markdown() in RESULTS
    rows = rows_of(re.search(r"^\| agent .*?\n\n", README, re.MULTILINE | re.DOTALL)[0])
    assert len(rows) >= 6
    for agent, row in rows.items():
        scores = {column: cell for column, cell in row.items() if column != "is"}
        assert scores == {column: SUITE[agent][column].split()[0] for column in scores}


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_agents_of_the_memory_task_score_as_shown_and_as_promised():
    floors = {
        "explorer": (0.5, 1),
        "tremaux": (0.43, 1),
        "neat-memory": (0.38, 0.8),
        "ppo-memory": (0.45, 0.95),
    }
    shown = table("memory")
    for row in compare(list(floors), **memory_results.TASK):
        own = shown[row["agent"]]
        assert [own["first trial"], own["second trial"]] == [trial_cell(row, 0), trial_cell(row, 1)]
        assert all(map(operator.ge, row["trial_efficiency"], floors[row["agent"]]))


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("jaxued"), reason="the test mazes are JaxUED's")
def test_ppo_accel_is_the_best_seed_on_validation_and_scores_as_shown():
    lines = re.search("<!-- blocks seeds -->(.*?)<!-- end -->", RESULTS, re.DOTALL)[1].splitlines()
    runs = [line.strip("| ").split(" | ") for line in lines if line.startswith("| ACCEL")]
    _, seed, _, validation, *tested, _, _ = max(runs, key=lambda run: run[3])
    assert int(seed) == make_agent("ppo-accel").metadata["panda_maze"]["seed"]
    assert f"{blocks_results.validation_success('ppo-accel'):.3f}" == validation
    scores = blocks_results.scores_of("ppo-accel", blocks_results.held_out_mazes())
    assert [f"{scores.by_maze.mean():.3f}", f"{scores.within_limit:.3f}"] == tested
    assert scores.within_limit >= 0.75


def python_blocks():
    for page in PAGES:
        blocks = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        for number, code in enumerate(blocks, start=1):
            is_slow = re.search(r"\b(train|study)\(|\b(jax|torchrl|tianshou)\b", code)
            yield pytest.param(
                code, id=f"{page.name}-{number}", marks=[pytest.mark.slow] * bool(is_slow)
            )


@pytest.mark.parametrize("code", list(python_blocks()))
def test_a_block_of_python_runs(code, tmp_path, monkeypatch):
    for package in re.findall(r"^(?:from|import) (jax|torchrl|tianshou)", code, re.MULTILINE):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists()


@pytest.mark.slow
def test_the_suite_table_agrees_with_the_tasks_that_are_recomputed(played):
    shown = SUITE
    assert tuple(shown) == AGENT_NAMES
    for column, task in zip(("backtracker-10", "wilson-10", "braided-10"), TASKS, strict=True):
        for row in played[task]:
            assert shown[row["agent"]][column] == f"{row['mean_efficiency']:.3f}"
            assert table("suite success")[row["agent"]][column] == f"{row['success_rate']:.1%}"
    scores = {name: float(row["suite score"].split()[0]) for name, row in shown.items()}
    for name, _, *cells in (row.values() for row in shown.values()):
        assert scores[name] == pytest.approx(sum(map(float, cells)) / 8, abs=0.001)
    assert scores["explorer"] > scores["flood-fill"]


@pytest.mark.slow
def test_the_explorer_keeps_its_promises(played):
    wilson, braided = ({row["agent"]: row for row in played[task]} for task in TASKS[1:])
    assert wilson["explorer"]["success_rate"] == 1
    assert wilson["explorer"]["mean_efficiency"] >= 0.5
    assert braided["explorer"]["mean_efficiency"] >= braided["flood-fill"]["mean_efficiency"]


@pytest.mark.slow
def test_the_headline_suite_scores_and_their_pairs_are_as_shown():
    suite = compare(["explorer", "ppo-recurrent", "flood-fill", "neat-crumbs"], suite=True)
    for made in (efficiency_table(suite), success_table(suite), results.paired_table(suite)):
        assert all(line in RESULTS for line in made.markdown().splitlines())
    wilson = suite["ppo-recurrent", "wilson-10"]
    assert wilson["mean_efficiency"] >= 0.42
    assert suite["ppo-recurrent", "braided-10"]["mean_efficiency"] >= 0.6
    assert wilson["differences"]["flood-fill"]["mean_efficiency_interval"][0] > 0


@pytest.mark.parametrize(("agent", "name"), [("ppo-recurrent", "ppo"), ("neat-crumbs", "crumbs")])
def test_the_shipped_seed_is_the_best_on_the_validation_mazes(agent, name):
    seeds = table(f"{name} seeds")
    own = seeds[str(make_agent(agent).metadata["panda_maze"]["seed"])]
    assert own["on validation"] == max(row["on validation"] for row in seeds.values())
    assert own["suite score"] == SUITE[agent]["suite score"].split()[0]
