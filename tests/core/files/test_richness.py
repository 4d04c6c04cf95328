import pytest

from tests.core.files.samples import text, workbook
from wellstat.files.richness import read_counts
from wellstat.schema import InputError


def counts(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_counts(content, "sample", **options)[0]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("BC1\nBC2\nBC2\nBC3\nBC3\nBC3\n", {}),
        ("Barcode\nAC\nGT\n\nGT\nNA\n TT \nTT\nTT", {}),
        ("E coli\nE coli\nE coli\nB subtilis\nB subtilis\nS aureus\n", {}),
        ("Run 7\n\nwell;clone\nA1;7\nA2;7\nA3;7\nA4;\nA5;8\nA6;8\nA7;9\n", {}),
        ("A1,ACG\nA2,ACG\nA3,ACG\nA4,TTT\nA5,TTT\nA6,GGG\n", {"column": "2"}),
        ("7\n7\n7\n8\n8\n9\n", {"holds": "labels"}),
        ("oak\nash\nash\nelm\nelm\nelm\n", {"header": False}),
        ("tree\noak\nash\nash\nelm\nelm\nelm\n", {"header": True}),
        ("barcode\nAC\nGT\nGT\nbarcode\nTT\nTT\nTT\n", {}),
        ("Plate 1\n,1,2,3,4,5,6\nA,oak,ash,ash,,,\nB,elm,elm,elm,empty,,\n", {}),
        ("species\noak\nash\nash\ncaf\xe9\ncaf\xe9\ncafe\u0301\n", {}),
        ("count\n3\n0\n1\n2\n", {}),
        ("species,reads\noak,1.0\nash,2.0\nelm,3.0\n", {}),
        ("1\n2\n3\n", {"holds": "counts"}),
        ("      3 ACG\n      2 TTT\n      1 GGG\n", {"holds": "counts"}),
        ("kind,day1,day2\na,9,1\nb,9,2\nc,9,3\n", {"holds": "counts", "column": "day2"}),
        (workbook(Pool=[["clone", "count"], [1, 3], [2, 2], [3, 1]]), {}),
    ],
)
def test_labels_and_counts_in_each_form(content, options):
    assert counts(content, **options) == [3, 2, 1]


@pytest.mark.parametrize("large", ['"1,787"', "1.787", "1\xa0787", "1.787E+03"])
def test_counts_with_thousands(large):
    assert counts(f"kind,count\na,735\nb,{large}\n") == [1787, 735]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("3\n3\n1\n", "may hold labels or counts"),
        ("  3 ACG\n  2 TTT\n", "may hold labels or counts"),
        ("times,count\n1,12\n2,4\n", "how many kinds were seen how often"),
        ("count,kinds\n1,12\n2,4\n", "how many kinds were seen how often"),
        (">r1\nACG\n>r2\nACG\n", "FASTA"),
        ("Clone ID,CDR3\nc1,ACG\nc2,ACG\nc3,TTT\n", "'Clone ID' never repeats"),
        ("kind,count\na,1\nb,2\n,3\n", "Line 4.*totals"),
        ("count\n1\n2\n1\n3\n7\n", "Line 6 holds the sum"),
        (",1,2,3,4,5,6\nA,a,a,b,b,c,c\nPlate 2\nA,a,a,b,b,c,c\n", "Line 3 has 'Plate 2'"),
        ("well,barcode,reads\nA1,ACG,900\nA2,ACG,800\n", "may hold labels or counts"),
        ("oak\nash\nash\n", "may be a header or data"),
        ("kind,day1,day2\na,9,1\nb,9,2\n", "--column"),
        ("kind,count\na,1\nb,0.5\n", "Line 3 has '0.5'"),
        ("kind,count\na,1.250\nb,2.500\n", "Line 2 has '1.250'"),
        ("kind,count\na,1\nb,-2\n", "Line 3 has '-2'"),
        ("kind,count\na,1\nb,2\nTotal,3\n", "Line 4.*totals"),
        ("kind,count\na,1\na,2\n", "Line 3.*each kind once"),
        ("count\n0\n", "no kind"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        counts(content)


@pytest.mark.parametrize("has_edges", [True, False])
def test_a_plate_layout_has_a_label_in_each_cell(has_edges):
    rows = [[f"BC{column}" for column in range(12)] for _ in range(8)]
    if has_edges:
        rows = [["", *range(1, 13)], *([chr(65 + i), *row] for i, row in enumerate(rows))]
    assert counts(text(rows)) == counts(workbook(Plate=rows)) == [8] * 12
