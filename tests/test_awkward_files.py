"""Files that are easy to misread, each with what it really holds."""

import csv
import io
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import llfr
from llfr import read_graph, read_table
from llfr.graph.matching import match
from llfr.io import workbooks

FILES = Path(__file__).parent / "samples" / "files"


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="file.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return saved


def edges(graph):
    return {(a, b): w for a in graph.names for b, w in graph.neighbors(a).items() if a < b}


def listed_edges(name, first, second):
    rows = pd.read_csv(FILES / name, dtype=str)[[first, second]].to_numpy().tolist()
    return {tuple(sorted(row)): 1 for row in rows}


def test_row_numbers_are_no_end_of_an_edge():
    assert edges(read_graph(FILES / "edges_id.csv")) == listed_edges(
        "edges_id.csv", "gene1", "gene2"
    )
    with pytest.raises(ValueError, match="source= and target="):
        read_graph(FILES / "edges_nr.csv")
    graph = read_graph(FILES / "edges_nr.csv", source="Quelle", target="Ziel")
    assert edges(graph) == listed_edges("edges_nr.csv", "Quelle", "Ziel")


def test_a_third_column_is_a_weight_only_if_something_says_so(saved):
    with pytest.raises(ValueError, match=r"p-Wert.*weight="):
        read_graph(FILES / "edges_pwert.csv")
    graph = read_graph(FILES / "edges_pwert.csv", weight=False)
    assert edges(graph) == listed_edges("edges_pwert.csv", "Gen1", "Gen2")
    assert edges(read_graph(FILES / "edges_pwert.csv", weight="p-Wert"))["G3763", "G7698"] == 0.1
    for name in ("FDR", "adj.P.Val", "Distanz", "año", "PMID"):
        with pytest.raises(ValueError, match="weight="):
            read_graph(saved(f"source,target,{name}\na,b,3\nb,c,4\n"))


def test_a_members_weight_is_no_part_of_its_name():
    graph = read_graph(FILES / "weighted.gmt")
    assert set(graph.names) == {"TP53", "MDM2", "ATM", "EGFR"} and len(graph.neighbors("TP53")) == 3


def test_biogrid_has_no_quoting_and_a_dash_is_no_gene(saved):
    ends = "Official Symbol Interactor A\tOfficial Symbol Interactor B"
    lines = [
        f"#BioGRID Interaction ID\t{ends}\tScore\tQualifications",
        '1\tTP53\tMDM2\t-\t"bait only',
        "2\tTP53\t-\t0.5\t-",
        "3\t-\tATM\t-\t-",
        '4\tATM\tCHEK2\t7\tas in figure 2"',
        '5\tATM\tTP53\t-\t"a" and "b',
    ]
    graph = read_graph(saved("\n".join(lines)))
    assert edges(graph) == {("MDM2", "TP53"): 1, ("ATM", "CHEK2"): 1, ("ATM", "TP53"): 1}
    assert "-" not in graph.names


def test_new_names_that_conflict_are_refused(saved):
    links = saved("protein1 protein2 combined_score\nP1 P2 900\n")
    header = "#string_protein_id\talias\tsource\n"
    with pytest.raises(ValueError, match="'P1' two names, 'TP53' and 'p53'"):
        read_graph(links, rename=saved(f"{header}P1\tTP53\tx\nP1\tp53\ty\n", "aliases.txt"))
    with pytest.raises(ValueError, match="two names"):
        read_graph(links, rename=pd.Series(["TP53", "p53"], ["P1", "P1"]))
    twice = saved(f"{header}P1\tTP53\tx\nP1\tTP53\ty\n", "aliases.txt")
    assert edges(read_graph(links, rename=twice)) == {("P2", "TP53"): 0.9}


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("True", "False")])
def test_omnipath_gives_signed_edges_between_symbols(saved, yes, no):
    text = (
        "source target source_genesymbol target_genesymbol is_directed is_stimulation "
        "is_inhibition consensus_direction consensus_stimulation consensus_inhibition\n"
        "Q00987 P04637 MDM2 TP53 y y y y n y\nQ13315 P04637 ATM TP53 y y n y y n\n"
        "Q13315 O96017 ATM CHEK2 y n n n n n\n"
    )
    text = text.replace(" y", f" {yes}").replace(" n", f" {no}").replace(" ", "\t")
    expected = {("MDM2", "TP53"): -1, ("ATM", "TP53"): 1, ("ATM", "CHEK2"): 1}
    assert edges(read_graph(saved(text))) == expected


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"delimiter": "\t"}])
def test_what_networkx_writes(tmp_path, options):
    G = nx.Graph([("a", "b"), ("b", "c", {"kind": "x, y", "weight": np.float64(-0.5)})])
    G.add_edge("c", "d", weight=2)
    nx.write_edgelist(G, tmp_path / "g.edgelist", **options)
    assert edges(read_graph(tmp_path / "g.edgelist")) == edges(llfr.edge_graph(G))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_an_edge_list_may_be_any_table(tmp_path, suffix):
    frame = pd.DataFrame({"source": [7157, 472], "target": [4193, 7157], "weight": [-1, 0.5]})
    llfr.write_table(frame, tmp_path / f"edges.{suffix}")
    graph = read_graph(tmp_path / f"edges.{suffix}")
    assert edges(graph) == {("4193", "7157"): -1, ("472", "7157"): 0.5}


@pytest.mark.parametrize("in_excel", [False, True])
@pytest.mark.parametrize(
    ("name", "asked", "first", "cells"),
    [
        ("clinical.txt", ["AGE"], "PATIENT_ID", ["P-1", "P-2", "P-3"]),
        ("clinical.txt", [], "PATIENT_ID", ["P-1", "P-2", "P-3"]),
        ("series_matrix.txt", [], "ID_REF", ["1_at", "2_at"]),
        (
            "survey.csv",
            ["Q2"],
            "Q1",
            ["refund my invoice", "login password lost", "the invoice is wrong"],
        ),
    ],
)
def test_rows_that_describe_a_table_are_no_samples(tmp_path, name, asked, first, cells, in_excel):
    path = FILES / name
    if in_excel:
        book = openpyxl.Workbook()
        for row in csv.reader(
            path.read_text().splitlines(), delimiter="," if "csv" in name else "\t"
        ):
            book.active.append(row)
        book.save(path := tmp_path / "book.xlsx")
    table = read_table(path, asked)
    assert table.headers[0] == first and table.texts(first) == cells


def test_geo_may_have_hundreds_of_long_notes(saved):
    notes = ("!Sample_title" + '\t"a long title, with commas"' * 300 + "\n") * 150
    table = "!series_matrix_table_begin\nID_REF\tGSM1\n1_at\t7\n!series_matrix_table_end\n"
    assert read_table(saved(notes + table)).frame.to_numpy().tolist() == [["1_at", "7"]]


@pytest.mark.parametrize("opening", ["```", "```csv"])
def test_a_markdown_fence_is_no_row(saved, opening):
    table = read_table(saved(f"{opening}\ntext,label\nlate,delay\nwrong sum,bill\n```\n"))
    assert table.headers == ["text", "label"] and table.texts("text") == ["late", "wrong sum"]


@pytest.mark.parametrize("separator", ";,|\t")
def test_stray_quotes_swallow_no_rows(saved, separator):
    path = saved((FILES / "stray_quotes.csv").read_text().replace(";", separator))
    if separator == "\t":
        assert len(read_table(path)) == 50
    else:
        with pytest.raises(ValueError, match="Line 4 opens a quote"):
            read_table(path)


def test_thousands_are_read_where_a_cell_proves_the_marks(saved):
    names, path = ["TP53", "EGFR", "MYC", "KRAS"], FILES / "thousands_points.csv"
    expected = pd.read_csv(path, sep=";", decimal=",", thousands=".")[names].to_numpy()
    english = saved(path.read_text().translate(str.maketrans(",.", ".,")))
    for file in (path, english):
        assert np.allclose(read_table(file).numbers(names), expected, rtol=1e-14)


@pytest.mark.parametrize("day", ["44441", "44256", "37500.0"])
def test_gene_symbols_that_became_day_numbers_are_pointed_out(day, recwarn):
    graph = llfr.edge_graph([("TP53", "MDM2"), ("TP53", "SEPT2")])
    with pytest.warns(UserWarning, match=f"{day}.*turned into dates"):
        match(graph, ["TP53", "MDM2", day], 3)
    match(llfr.edge_graph([("7157", "4193")]), ["7157", "4193", "44441"], 3)  # Entrez ids
    assert not recwarn


def test_small_files_that_stand_for_gigabytes_are_never_loaded(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "filled.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["a" * 32_000] * 70_000)
    column = pa.DictionaryArray.from_arrays(np.zeros(70_000, np.int32), ["a" * 32_000])
    pq.write_table(pa.table({"text": column}), tmp_path / "filled.parquet", store_schema=False)
    monkeypatch.delattr(workbooks, "_Sheet")
    with pytest.raises(ValueError, match="column ZY and row 100,001"):
        read_table(FILES / "stray_mid.xlsx")
    for name in ("filled.xlsx", "filled.parquet"):
        with pytest.raises(ValueError, match="more than the limit"):
            read_table(tmp_path / name)


def test_a_coloured_cell_in_the_far_corner_does_no_harm(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        (sheet := book.add_worksheet()).write_column(0, 0, ["text", "a"])
        sheet.write_blank("XFD1048576", None, book.add_format({"bg_color": "red"}))
    assert read_table(tmp_path / "book.xlsx").texts("text") == ["a"]


@pytest.mark.parametrize("first", ["BMI", "ID3", "MZ", "PK", "RIFF"])
def test_a_header_that_starts_like_a_binary_file_is_text(saved, first):
    assert read_table(saved(f"{first},age\n21.5,40\n")).headers == [first, "age"]


def test_any_ragged_file_reads_as_the_csv_module_reads_it(saved):
    rng = np.random.default_rng(0)
    pieces = [*'ab ,;"é', "\n", "\r\n"]
    for _ in range(60):
        sizes = rng.choice([4, 4, 4, 2, 1, 0], 30)
        rows = [["x" + "".join(rng.choice(pieces, 4)) for _ in range(size)] for size in sizes]
        csv.writer(text := io.StringIO()).writerows([["id", "text", "label", "note"], *rows])
        table = read_table(saved(text.getvalue()), ["text", "label"], encoding="utf-8")
        assert table.rows.tolist() == (np.flatnonzero(sizes) + 2).tolist()
        assert table.frame.to_numpy().tolist() == [[*row, "", "", ""][:4] for row in rows if row]
