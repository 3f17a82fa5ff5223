"""Evolving in the browser. Its runs are not seeded, so these hold for any run."""

import json
import re
import shlex

import pytest
from browsers import Keys, wait_for

pytestmark = pytest.mark.filterwarnings("ignore:.*trained on the layout")


@pytest.fixture
def score_download(cli, tmp_path, monkeypatch):
    """Download the best network, run the command beside it, and check the figures promised."""
    monkeypatch.chdir(tmp_path)

    def score(page):
        network = json.loads(page.download("#download", tmp_path).read_text())
        status, out, error = cli(*shlex.split(page.read("#evolve-command"))[1:], "--json")
        assert status == 0, error
        (row,) = json.loads(out)
        promised = re.fullmatch(r"efficiency (.+) and fitness (.+)", page.read("#evolve-figures"))
        printed = [row["mean_efficiency"], row["mean_fitness"]]
        assert [*map(float, promised.groups())] == pytest.approx(printed, abs=0.00051)
        return network, row

    return score


def test_a_first_tap_starts_it_and_its_winner_stays(device, plain_page, score_download):
    page = device.open(plain_page, "#tab=evolve&seed=3&generator=wilson&braid=0.5&ends=random")
    page.type("#size", "2x4")
    page.tap("#start")
    page.wait_for_text("#evolve-score", "A perfect score of 2")
    status = page.read("#evolve-status")
    page.tap("#stop")  # a moment late
    page.type("#seed", "33", Keys.ENTER)
    assert page.read("#download", "disabled")
    page.type("#seed", "3", Keys.ENTER)
    assert page.read("#evolve-status") == status
    network, row = score_download(page)
    assert (network["network_type"], row["mean_efficiency"]) == ("feedforward", 1)


def test_options_are_locked_during_a_run_and_shape_its_networks(
    device, plain_page, score_download, tmp_path
):
    page = device.open(plain_page, "#tab=build&size=30&generator=prim")
    page.tap("#tool-start")
    page.drag("#build canvas", (0.1, 0.8))
    for control in ("#tab-evolve", "#memory", "#crumbs", "#start"):
        page.tap(control)
    page.wait_for_text("#evolve-status", "Generation")
    assert [page.read(box, "disabled") for box in ("#memory", "#crumbs")] == [True, True]
    page.tap("#stop")
    assert not page.read("#memory", "disabled")
    page.download("#download-maze", tmp_path)
    network, _ = score_download(page)
    assert (network["network_type"], network["topology"]["num_inputs"]) == ("recurrent", 11)


def test_after_a_restart_the_network_shown_is_the_one_downloaded(
    device, plain_page, score_download
):
    page = device.open(plain_page, "#tab=evolve&seed=5&size=20")
    # A stand-in for the worker, which reports the shipped champion and then an empty network.
    page.run("""() => {
        window.Worker = class {
            terminate() {}
            postMessage() {
                const good = PAGE.champions.neat;
                [good, { ...good, connections: [] }].forEach((network, index) => {
                    const best = 0.999 * rollout(shownMaze, new Network(network).policy).score();
                    const report = { best, mean: 0, species: 1, attempt: index + 1, poses: [] };
                    this.onmessage({ data: { ...report, network } });
                });
            }
        };
    }""")
    page.tap("#start")
    wait_for(lambda: page.read("#evolve-status").endswith("restart 1"))
    page.tap("#stop")
    network, _ = score_download(page)
    assert network["connections"]
