"""Sphinx's settings for the manual: `make docs`."""

project = html_title = "scverdict"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
html_theme = "furo"
html_show_copyright = False
myst_enable_extensions = ["colon_fence", "dollarmath"]
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "description"
# They would turn the -- of an option into a dash.
smartquotes = False
default_role = "code"
# Pygments has no lexer for some kinds of block, such as csv.
suppress_warnings = ["misc.highlighting_failure"]
