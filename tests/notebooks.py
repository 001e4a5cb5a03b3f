"""Running the notebooks. As a script, it saves them with their outputs from the generated samples."""

from pathlib import Path

import nbclient
import nbformat

FOLDER = Path(__file__).parent.parent / "notebooks"


def run(name, data=None):
    """``data`` is the folder that a user would name in the first cell."""
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    if data:
        first = next(cell for cell in notebook.cells if cell.cell_type == "code")
        assert first.source.startswith("DATA = None")
        first.source = first.source.replace("None", repr(str(data)), 1)
    return nbclient.NotebookClient(notebook, timeout=900, record_timing=False).execute()


def printed(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs)


if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.ipynb")):
        nbformat.write(run(path.stem), path)
