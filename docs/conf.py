"""Sphinx's settings. `make docs` builds the site in build/html."""

import sys
from pathlib import Path

import dfconf

sys.path.insert(0, str(Path(__file__).with_name("_site")))

project, release, copyright = "dfconf", dfconf.__version__, "the dfconf authors"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "citations",
    "mathml",
]
exclude_patterns = ["_site"]
templates_path = ["_site/templates"]
default_role = "py:obj"
myst_heading_anchors = 3
myst_enable_extensions = ["dollarmath"]
html_math_renderer = "mathml"
smartquotes = False

autodoc_typehints = "none"
add_module_names = False
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False

html_theme = "pydata_sphinx_theme"
html_title = f"dfconf {release}"
html_static_path = ["_site/static"]
html_css_files = ["manual.css"]
html_show_sourcelink = html_copy_source = html_show_copyright = False
# The manual is short, so the side bar lists all its pages.
html_sidebars = {"**": ["pages"]}
html_theme_options = {"navbar_center": [], "secondary_sidebar_items": ["page-toc"]}


def _is_scikit_learns(app, what, name, member, skip, options):
    """Their docstrings link into scikit-learn's own manual."""
    return name.endswith(("_request", "_routing")) or None


def setup(app):
    app.connect("autodoc-skip-member", _is_scikit_learns)
