"""Running the notebooks. As a script, it saves them with their outputs from the generated samples."""

from pathlib import Path

import nbclient
import nbformat

FOLDER = Path(__file__).parent.parent / "notebooks"


def run(name, data=None):
    """Execute a notebook and return it. ``data`` is the folder that a user would name in its first code cell."""
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    if data is not None:
        settings = code_cells(notebook)[0]
        assert settings.source.startswith("DATA = None")
        settings.source = settings.source.replace("None", repr(str(data)), 1)
    return nbclient.NotebookClient(notebook, timeout=900, record_timing=False).execute()


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def printed(notebook):
    """All the text that an executed notebook printed or displayed."""
    texts = []
    for cell in code_cells(notebook):
        for output in cell.outputs:
            if output.output_type == "stream":
                texts.append(output.text)
            else:
                texts.append(output.get("data", {}).get("text/plain", ""))
    return "\n".join(texts)


if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.ipynb")):
        nbformat.write(run(path.stem), path)
