"""cmake/fetch.cmake, against a mirror and an upstream that are folders."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

FETCH = Path(__file__).parents[2] / "cmake/fetch.cmake"
PROJECT = """
cmake_minimum_required(VERSION 3.24)
project(user LANGUAGES C)
include({fetch})
pin(answer UPSTREAM {upstream} {digest} DEBIAN a/answer.tar.gz)
compile_fetched(answer HEADERS . SOURCES answer.c)
add_executable(user main.c)
target_link_libraries(user library::answer)
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        release = folder / "answer-1.0"
        release.mkdir()
        (release / "answer.h").write_text("int answer(void);")
        (release / "answer.c").write_text("int answer(void) { return 42; }")
        self.upstream = Path(shutil.make_archive(folder / "up", "gztar", folder, release.name))
        self.mirrored = folder / "mirror/pool/main/a/answer.tar.gz"
        self.mirrored.parent.mkdir(parents=True)
        shutil.copy(self.upstream, self.mirrored)
        digest = hashlib.sha256(self.upstream.read_bytes()).hexdigest()
        text = PROJECT.format(fetch=FETCH, upstream=self.upstream.as_uri(), digest=digest)
        (folder / "CMakeLists.txt").write_text(text)
        (folder / "main.c").write_text("#include <answer.h>\nint main(void) { return answer(); }")

    def configure(self, build="build"):
        command = ["cmake", "-GNinja", "-B", build, f"-DDWELL_DOWNLOADS={self.folder}/downloads"]
        command += [f"-DDWELL_DEBIAN_MIRROR={self.folder.as_uri()}/mirror/"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def answer(self, build="build"):
        configured = self.configure(build)
        assert configured.returncode == 0, configured.stderr
        subprocess.run(["cmake", "--build", build], cwd=self.folder, check=True)
        return subprocess.run(self.folder / build / "user").returncode


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("missing", ["upstream", "mirrored"])
def test_either_origin_serves(project, missing):
    getattr(project, missing).unlink()
    assert project.answer() == 42


def test_a_second_build_needs_neither(project):
    assert project.configure().returncode == 0
    project.upstream.unlink()
    project.mirrored.unlink()
    assert project.answer("again") == 42


def test_an_altered_archive_is_refused_and_not_kept(project):
    project.mirrored.write_bytes(project.mirrored.read_bytes() + b"\0")
    project.upstream.unlink()
    refused = project.configure()
    assert refused.returncode != 0
    assert "lacks answer" in refused.stderr
    assert "its SHA-256 is" in refused.stderr
    assert list((project.folder / "downloads").iterdir()) == []
