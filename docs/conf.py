"""The manual as a site. `make docs` builds it."""

from margrave import __version__

project = "margrave"
release = __version__
copyright = "2026, the margrave developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
html_theme = "furo"
highlight_language = "none"
default_role = "code"
smartquotes = False  # It would turn the -- of an option into a dash.
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_mock_imports = ["torch"]
napoleon_use_ivar = True
