"""Follows each page from top to bottom in an empty folder, against an installed wick. docs/contributing.md says how."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from pages import PAGES, ROOT, blocks_of

import wick
from dev.cli import parse
from opgen.__main__ import generate

BUILD = Path(os.environ["WICK_BUILD"])
# These need the network, minutes of compiling or a GPU.
NOT_RUN = re.compile(r"^(pip install|\.ci/run)|minilm\.pt2|\b(BUILD|BUNDLE)\b")


def run(command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run(["cmake", "--install", BUILD, "--prefix", folder])
    yield folder
    shutil.rmtree(folder)


def run_program(source, prefix):
    library = next(prefix.glob("lib*/libwick.so")).parent
    flags = [f"-I{prefix}/include", f"-I{prefix}/include/wick/compat", f"-L{library}", f"-Wl,-rpath,{library}"]
    run([os.environ["CXX"], "-std=c++20", "-xc++", "-", "-o", "sample", *flags, "-lwick"], input=source)
    return run(["./sample"])


def program_of(fragments):
    """Each fragment sees what the earlier ones declared, and may declare it anew."""
    text = "".join(f"{{\n{fragment}" for fragment in fragments) + "}" * len(fragments)
    include = re.compile(r"^#include.*\n", re.MULTILINE)
    return f"#include <torch/torch.h>\n{''.join(include.findall(text))}int main() {include.sub('', text)}"


def run_commands(text, prefix):
    output = ""
    for command in text.splitlines():
        if command.startswith("./dev "):
            parse(shlex.split(command, comments=True)[1:])
        elif not NOT_RUN.search(command):
            path = f"{prefix}/bin{os.pathsep}{os.environ['PATH']}"
            output = run(re.sub(r"\bPREFIX\b", str(prefix), command), shell=True, env=os.environ | {"PATH": path})
    return output


def check_excerpt(block):
    remaining = (line.strip() for line in (ROOT / block.origin).read_text().splitlines())
    for line in filter(None, map(str.strip, block.text.splitlines())):
        assert line in remaining, f"{block.origin} does not go on with: {line}"


def check_new_op(row, formula):
    """With these two additions alone, the op's functions and its loops are generated, and compile."""
    source, generated = Path("src").absolute(), Path("generated").absolute()
    for part in ("ops/table", "pointwise/formulas", "autograd/rules"):
        shutil.copytree(ROOT / "src" / part, source / part)
    (source / "ops/table/new.ops").write_text(row)
    (source / "pointwise/formulas/new.h").write_text(formula)
    generate(source, generated)
    commands = {Path(each["file"]).name: each for each in json.loads((BUILD / "compile_commands.json").read_text())}
    for path, model in (("ops/new_functions.cpp", "views_functions.cpp"), ("cpu/new_loops.cpp", "gamma_loops.cpp")):
        compiler, *flags = shlex.split(commands[model]["command"].partition(" -o ")[0])
        first = [f"-I{folder}" for folder in (source, generated / "src", generated / "include")]
        run([compiler, *first, *flags, "-DHWY_COMPILE_ONLY_STATIC", "-fsyntax-only", generated / "src" / path])


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda page: page.name)
def test_samples_run(page, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    names, fragments, output, row = {"wick": wick}, [], "", ""
    for block in blocks_of(page):
        match block.language:
            case _ if block.origin:
                check_excerpt(block)
            case "python":
                exec(block.text, names)
            case "cpp" if row:
                check_new_op(row, block.text)
                row = ""
            case "cpp" if "int main(" in block.text:
                Path("main.cpp").write_text(block.text)
                output = run_program(block.text, prefix)
            case "cpp":
                fragments.append(block.text)
            case "cmake":
                Path("CMakeLists.txt").write_text(block.text)
            case "sh":
                output = run_commands(block.text, prefix)
            case "ops":
                row = block.text
            case "output":
                assert output == block.text
            case language:
                assert language == "text"
    if fragments:
        run_program(program_of(fragments), prefix)
