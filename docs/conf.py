"""Sphinx builds these pages into one site."""

project = "PandaMaze"
extensions = ["myst_parser"]
html_theme = "furo"
html_title = project
myst_heading_anchors = 3
