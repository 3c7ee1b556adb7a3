import re

import damage_corpus
from fronts import python


def test_damaged_copies_run_or_are_refused(corpus, tmp_path, monkeypatch):
    # On a large machine, NumPy's threads alone would fill the address space.
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    report = python(damage_corpus.__file__, tmp_path, "--copies", 8).stdout
    counts = {name: int(count) for count, name in re.findall(r"(\d+) (ran|refused)", report)}
    assert min(counts["ran"], counts["refused"]) >= 20
