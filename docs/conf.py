"""The manual as a site. `make docs` builds it."""

from margrave import __version__

project = "margrave"
release = __version__
copyright = "2026, the margrave developers"

extensions = [
    "matplotlib.sphinxext.plot_directive",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_click",
]
html_theme = "furo"
highlight_language = "none"
default_role = "code"
smartquotes_action = "De"  # Quotes are often those of a Python string, and stay straight.
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_mock_imports = ["torch"]
napoleon_use_ivar = True
strip_signature_backslash = True  # With this, napoleon keeps the underscore that ends a fitted attribute's name.

plot_include_source = True
plot_formats = [("png", 100)]
plot_html_show_formats = plot_html_show_source_link = False
