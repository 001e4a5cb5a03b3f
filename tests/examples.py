"""Running the examples in a page of the manual, each as its language says."""

import contextlib
import doctest
import importlib.util
import io
import re
import shlex
from pathlib import Path

import remaplabels as rl
from remaplabels.cli.main import main

BLOCK = re.compile(r"^```(\w+)(?: requires=(\w+))?\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND_AND_OUTPUT = re.compile(r"^\$ remaplabels (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_examples(page):
    """Run them in order and in the current folder, sharing their variables."""
    variables = {"__name__": __name__}
    for language, required, code in BLOCK.findall(page.read_text("utf-8")):
        if required and not importlib.util.find_spec(required):
            continue
        if language == "python":
            exec(compile(code, page.name, "exec"), variables)
        elif language == "pycon":
            run_session(code, variables, page.name)
        elif language == "console":
            run_commands(code)
        elif language == "json":
            Path("example.json").write_text(code)
            assert rl.Convention.from_file("example.json").num_classes > 0
        else:
            # Only installing is left unrun.
            assert all(line.startswith(("make ", "pip install ")) for line in code.splitlines())


def run_session(code, variables, name):
    session = doctest.DocTestParser().get_doctest(code, variables, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=FLAGS).run(session, clear_globs=False)
    assert outcome.failed == 0
    variables.update(session.globs)


def run_commands(code):
    commands = COMMAND_AND_OUTPUT.findall(code)
    assert commands
    for command, expected in commands:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            status = main(shlex.split(command))
        assert doctest.OutputChecker().check_output(expected, printed.getvalue(), FLAGS), printed.getvalue()
        assert status == int("error:" in expected), command
