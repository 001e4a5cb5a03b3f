"""How Sphinx builds the manual. Its source is the whole repository, so that each link also works in the plain files."""

import inspect
import re

from sphinx.util.inspect import stringify_signature

import remaplabels

project = "remaplabels"
release = remaplabels.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs", "docs/**", "notebooks", "notebooks/*.ipynb"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the notebooks hold their outputs, and the tests run them

autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
strip_signature_backslash = True  # or the parameter from_ is shown as from
python_maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_extra_path = ["index.html"]
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False

API_PAGES = ["transforms", "conventions", "checking", "files", "frameworks", "errors"]
ROW_OF_THE_MANUAL = re.compile(r"^\| ([^|]+) \| (\[.*) \|$", re.MULTILINE)
LINK_TARGET = re.compile(r"\]\(([^)]+)\)")


def sidebar_section(caption, pages):
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""])


def add_sidebar(app, docname, source):
    """The README's table of the manual is the one list of pages, and the sidebar follows it."""
    if docname != root_doc:
        return
    table = source[0].partition("## The manual")[2]
    for job, links in ROW_OF_THE_MANUAL.findall(table):
        source[0] += sidebar_section(job, LINK_TARGET.findall(links))
    source[0] += sidebar_section("API reference", [f"docs/api/{page}" for page in API_PAGES])


def class_signature(app, kind, name, documented, options, signature, result):
    """Show what help() shows. Sphinx takes MONAI's __new__ for the signature, and cannot parse a dataclass's."""
    if kind != "class":
        return None
    parameters = []
    for parameter in inspect.signature(documented).parameters.values():
        if repr(parameter.default) == "<factory>":
            parameter = parameter.replace(default=documented.__dataclass_fields__[parameter.name].default_factory())
        parameters.append(parameter)
    return stringify_signature(inspect.Signature(parameters), unqualified_typehints=True), None


def setup(app):
    app.connect("autodoc-process-signature", class_signature)
    app.connect("source-read", add_sidebar)
