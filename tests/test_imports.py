"""No import runs in a circle, whether it is at the top of a module or inside a function."""

import graphlib

import grimp


def test_no_import_runs_in_a_circle():
    graph = grimp.build_graph("remaplabels", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # which raises with the circle
    assert order.index("remaplabels.inspection.record") < order.index("remaplabels.commands.audit")
