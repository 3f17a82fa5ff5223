from panda_env.baselines.evaluation.tables import Table


def test_a_text_table_lines_up_wide_letters_and_leaves_markup_alone():
    long = "x" * 300
    table = Table("[b]title", ["[red]a", "b"], [["熊猫", ":smile:"], ["\x1b[2J\n", long]])
    assert table.text().splitlines() == [
        "[b]title",
        "[red]a  b",
        "------- " + "-" * 301,
        "熊猫    :smile:",
        f" [2J    {long}",
    ]
