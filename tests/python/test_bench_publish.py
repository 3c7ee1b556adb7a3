"""Publishing keeps what it did not measure, and the page agrees with the file of tables."""

from bench.captions import CAPTIONS
from bench.contest import LEAD
from bench.publish import DOCS, PAGE, TABLES, record_section
from bench.record import format_record, parse_record
from bench.sections import SECTIONS
from bench.summary import leads, list_of_losses, races, summary_table
from bench.table import Column, Table


def publish(docs, section, machine, **lead_by_model):
    columns = [Column("Dwell"), Column("Peer"), Column(LEAD, "{:.2f}x", min)]
    rows = {name: {"Dwell": 1, "Peer": lead, LEAD: lead} for name, lead in lead_by_model.items()}
    table = Table(f"{section}, 1 thread, median ms", columns, rows | {"alone": {"Dwell": 1}})
    (docs / TABLES).touch()
    record_section(docs, section, machine, [table], "With Peer 1.0.")
    return parse_record((docs / TABLES).read_text())


def test_a_run_replaces_only_its_section_on_its_machine(tmp_path):
    publish(tmp_path, "f32", "A", net=1)
    publish(tmp_path, "f32", "B", net=2)
    publish(tmp_path, "int8", "A", net=3)
    record = publish(tmp_path, "f32", "A", other=4)
    assert [(grid.machine, grid.section, leads(grid)) for grid in races(record)] == [
        ("A", "f32", {"other": 4}),
        ("A", "int8", {"net": 3}),
        ("B", "f32", {"net": 2}),
    ]


def test_the_summary_and_the_losses(tmp_path):
    record = publish(tmp_path, "f32", "A", fast=32, close=0.5, slow=0.25, even=4)
    assert summary_table(record, "t.md").splitlines()[2:] == [
        "| A | [f32, 1 thread](t.md#float32) | Peer | 4 | 2.00x | 0.25x |"
    ]
    assert list_of_losses(record) == "- **A; f32, 1 thread:** `slow` 0.25x, `close` 0.50x."


def test_every_section_has_a_place():
    assert CAPTIONS.keys() == SECTIONS.keys()


def test_the_docs_are_as_publishing_leaves_them():
    tables, page = (DOCS / TABLES).read_text(), (DOCS / PAGE).read_text()
    record = parse_record(tables)
    assert format_record(record) == tables
    assert summary_table(record, TABLES) in page
    assert list_of_losses(record) in page
