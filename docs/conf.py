"""The manual's site, which `make docs` builds."""

import inspect

import rarebag

project = "rarebag"
release = rarebag.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

myst_heading_anchors = 3  # as GitHub makes them, so that one link works in both places
default_role = "py:obj"
smartquotes_action = "D"  # dashes only: quoted words are often values to type

autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_typehints = "none"  # the docstrings give the types, in words
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # else a fitted attribute loses its last underscore
templates_path = ["_templates"]
exclude_patterns = templates_path

html_theme = "furo"
html_title = f"rarebag {release}"
html_static_path = ["_static"]
html_css_files = ["wide.css"]
html_show_copyright = False
toc_object_entries_show_parents = "hide"


def _skip_member(app, what, name, member, skip, options):
    """Show only our own methods. Each class's docstring lists its attributes."""
    return skip or not (inspect.isfunction(member) and member.__module__.startswith("rarebag."))


def setup(app):
    """Let Sphinx ask which members to show."""
    app.connect("autodoc-skip-member", _skip_member)
