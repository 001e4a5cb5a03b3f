"""No import runs in a circle, whether it is at the top of a module or inside a function."""

import graphlib

import grimp


def test_no_import_runs_in_a_circle():
    graph = grimp.build_graph("remaplabels", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    imported_first = list(graphlib.TopologicalSorter(imports).static_order())  # it raises, and names any circle

    # One import that is known to exist shows that the graph is not empty.
    assert imported_first.index("remaplabels.inspection.record") < imported_first.index("remaplabels.commands.audit")
