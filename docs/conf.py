"""Sphinx builds the README, these pages and the API reference into one site."""

import ast
import re
from pathlib import Path

from sphinx.util import logging

ROOT = Path(__file__).parent.parent
SOURCES = {
    "panda_env": "panda_env",
    "agents": "panda_env.agents",
    "baselines": "panda_env.baselines",
}

project = "PandaMaze"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
default_role = "code"  # backticks mean in a docstring what they mean in Markdown
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_mock_imports = ["minari", "stable_baselines3"]
autodoc_preserve_defaults = True
napoleon_use_ivar = True
python_maximum_signature_line_length = 88
python_use_unqualified_type_names = True
add_module_names = False


def public_names() -> dict[str, list[str]]:
    """The `__all__` of each module that has one."""
    names = {}
    for folder, package in SOURCES.items():
        for path in (ROOT / folder).rglob("*.py"):
            if listed := re.search(
                r"^__all__ = (\[[^]]*\])", path.read_text("utf-8"), re.MULTILINE
            ):
                module = ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts])
                names[module.removesuffix(".__init__")] = ast.literal_eval(listed[1])
    return dict(sorted(names.items()))


def list_the_api(app, page: str, source: list[str]) -> None:
    for module, names in public_names().items() if page == "api" else []:
        constants = [name for name in names if name.isupper() or name.startswith("__")]
        lines = [f".. automodule:: {module}", "   :members:", "   :undoc-members:"]
        lines += [f"   :exclude-members: {', '.join(constants)}"] if constants else []
        lines += [f"\n.. autodata:: {module}.{name}" for name in constants]
        source[0] += "\n".join([f"\n## `{module}`\n", "```{eval-rst}", *lines, "```\n"])


def check_the_api(app, env) -> None:
    for module, names in public_names().items():
        for name in names:
            if f"{module}.{name}" not in env.domains["py"].objects:
                logging.getLogger(__name__).warning("%s.%s is not in the reference", module, name)


def setup(app) -> None:
    app.connect("source-read", list_the_api)
    app.connect("env-check-consistency", check_the_api)
