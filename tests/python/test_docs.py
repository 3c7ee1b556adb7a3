"""Runs every snippet in the README and the docs, in a folder of stand-ins for the files it names.

Commands that install, build or benchmark take minutes, and CI runs their like itself. Those, and
the commands quoted in prose, are checked to name targets, presets, extras and flags that exist.
"""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import tomllib

from fronts import BUILD, PROGRAM, program, python
from local_ray import private_environment
from snippets import PAGES, ROOT, Page, furnish, run_python, without_cuda

# A block without a language is a synopsis. One in `text` or `json` shows output.
LANGUAGES = {"python", "sh", "c", "cpp", "cmake", "", "text", "json"}
FLAG = r"(?<![\w-])--[a-z][\w-]*"


def pages_with(*languages):
    pages = [page for page in PAGES if any(map(page.code, languages))]
    return pytest.mark.parametrize("page", pages, ids=str)


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    furnish(page, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DWELL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path


def shell(command, **environment):
    options = {"capture_output": True, "text": True, "env": os.environ | environment}
    result = subprocess.run(["bash", "-eo", "pipefail", "-c", command], check=False, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"


@functools.cache
def flags_of(tool, *arguments):
    return set(re.findall(FLAG, tool(*arguments, "--help").stdout))


def from_root(*arguments):
    return python(*arguments, cwd=ROOT)


def check_without_running(command):
    """Returns whether it knows how to check this kind of command."""
    words = [word for word in shlex.split(command, comments=True) if not re.match(r"\w+=", word)]
    flags = set(re.findall(FLAG, " ".join(words)))
    match words:
        case ["make", *targets]:
            shell(shlex.join(["make", "--dry-run", "-C", str(ROOT), *targets]))
        case ["pip", "install" | "wheel", *arguments]:
            requirements = [word for word in arguments if not word.startswith("-")]
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            extras = "|".join(project["optional-dependencies"])
            ours = rf"(\.|{project['name']}|git\+\S+|\S+\.whl)(\[({extras})\])?"
            assert re.fullmatch(ours, requirements[0]), command
        case ["cmake", *_]:
            presets = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
            named = re.findall(r"(?:--preset[ =]|--install build/)([\w-]+)", command)
            assert set(named) <= {preset["name"] for preset in presets}, command
        case ["python", "-m", module, *_] if module.startswith("bench"):
            assert flags <= flags_of(from_root, "-m", module), command
        case _:
            return False
    return True


def check_synopsis(command):
    assert set(re.findall(FLAG, command)) <= flags_of(program, command.split()[1]), command


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_block_is_of_a_kind_that_is_tested(page):
    assert "```" not in page.prose
    assert {language for language, _ in page.blocks} <= LANGUAGES
    for code in page.code("json"):
        json.loads(code)


@pytest.mark.parametrize("page", [p for p in PAGES if p.code("python") and not p.uses_ray], ids=str)
def test_python(page, folder):
    """test_ray.py runs the pages that need a Ray instance."""
    if left_out := run_python(page):
        pytest.skip(f"ran all but what needs PyTorch on a GPU: {left_out}")


@pages_with("sh")
def test_commands(page, folder):
    environment = private_environment(folder) | {
        "PATH": f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
    }
    for line in "".join(page.code("sh")).replace("\\\n", "").splitlines():
        # test_compiled runs the compiler.
        if line.startswith(("cc ", "c++ ")) and (page.code("c") or page.code("cpp")):
            continue
        if shlex.split(line, comments=True) and not check_without_running(line):
            assert re.match(r"(\w+=\S+ )*(dwell|python) ", line), (
                f"no test knows how to run: {line}"
            )
            shell(without_cuda(line), **environment)


@pages_with("")
def test_synopses(page):
    for command in re.split(r"\n(?=\S)", "".join(page.code(""))):
        assert command.startswith("dwell "), f"give this block a language: {command}"
        check_synopsis(command)


@pages_with("c", "cpp", "cmake")
def test_compiled(page, folder):
    """The page's blocks are the body of one `main`, built in each way that the page shows."""
    language, header, compiler = (
        ("c", "c.h", "cc ") if page.code("c") else ("cpp", "dwell.h", "c++ ")
    )
    lines = "".join(page.code(language)).splitlines(keepends=True)
    includes = "".join(line for line in lines if line.startswith("#include"))
    body = "".join(line for line in lines if not line.startswith("#include"))
    source = Path(f"app.{language}")
    source.write_text(f"#include <dwell/{header}>\n{includes}int main() {{\n{body}}}\n")

    builds = [line for line in "".join(page.code("sh")).splitlines() if line.startswith(compiler)]
    if cmake := "".join(page.code("cmake")):
        start = f"cmake_minimum_required(VERSION 3.24)\nproject(app)\nadd_executable(app {source})"
        Path("CMakeLists.txt").write_text(f"{start}\n{cmake}")
        builds.append("cmake -GNinja -B build . && cmake --build build && mv build/app .")
    shell(shlex.join(["cmake", "--install", str(BUILD), "--prefix", "prefix"]))
    [package] = folder.glob("prefix/**/pkgconfig")
    places = {"PKG_CONFIG_PATH": package, "LD_LIBRARY_PATH": package.parent}
    for build in builds or ["c++ -std=c++20 app.cpp $(pkg-config --cflags --libs dwell) -o app"]:
        shell(f"rm -f app; {build}; ./app", CMAKE_PREFIX_PATH=folder / "prefix", **places)


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_commands_in_prose(page):
    for command in re.findall(r"`((?:make|pip|cmake|python|dwell)\s[^`]*)`", page.prose):
        if command.startswith("dwell"):
            check_synopsis(command)
        elif not check_without_running(command):
            assert command.startswith("python -m dwell.compat"), command


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"(?<!!)\[[^]]*\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.prose):
        target = Page(page.path.parent / file) if file else page
        assert target.path.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.prose.lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.mark.parametrize(
    "command",
    [
        "make absent",
        "pip install dwell",
        "pip install 'dwell-nn[absent]'",
        "cmake --preset absent",
        "python -m bench --absent",
    ],
)
def test_a_wrong_command_is_noticed(command):
    with pytest.raises(AssertionError):
        check_without_running(command)
