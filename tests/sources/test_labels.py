import pytest

from eventkit import EventkitError
from eventkit.sources.labels import Label, read_labels

NAMES = ["images/007.jpg", "images/008.jpg", "images/José.png"]
PLAIN = "file,split,hat,bag\n007.jpg,train,1,0\n008.jpg,test,0,\nJosé.png,val,0,1\n"
EXPECTED = [Label((1, 0), "train"), Label((0, -1), "test"), Label((0, 1), "val")]


@pytest.fixture
def read(tmp_path):
    def read(text, names=NAMES):
        path = tmp_path / "labels.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_labels(path, names)

    return read


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace(",", ";").replace("\n", "\r\n"),
        PLAIN.replace(",", "\t").replace("\n", "\r"),
        "sep=;\n" + PLAIN.replace(",", ";"),
        "Labels, as of May,,\n,,,\n" + PLAIN + ",,,\n\n",
        "Who,Where,Head,Hands\n" + PLAIN,
        "hat,bag,Nummer,split\n1,0,7,train\n0,,8,test\n0,1,José,val",
        "# by Ann; second pass\n" + PLAIN,
        PLAIN.replace(",", " ,\N{NO-BREAK SPACE}"),
        PLAIN.replace(",1", ",TRUE").replace(",0", ",FALSE"),
        PLAIN.replace(",1", ",Yes").replace(",0", ",no").replace(",\n", ",N/A\n"),
        PLAIN.replace(",", ";").replace(";1", ";1,0").replace(";0", ";0,0"),
        PLAIN.replace(",\n", ",-1\n"),
        PLAIN.replace(",\n", "\n"),
        PLAIN.replace("007.jpg", "7").replace("008.jpg", "8.0"),
        PLAIN.replace("007.jpg", r"C:\data\images\007.JPG").replace("008", "./images/008"),
        PLAIN.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
        PLAIN.replace("train", "Training").replace("val", "VALIDATION").replace("file", "Datei"),
        PLAIN.replace("008", "file,split,hat,bag\n008"),
        ",hat,bag,Split,File Name\n0,1,0,train,007.jpg\n1,0,,test,008.jpg\n2,0,1,val,José.png",
        "id,Bild,set,hat,bag\n8,007.jpg,train,1,0\n7,008.jpg,test,0,\n9,José.png,val,0,1",
        ",split,hat,bag\n7,train,1,0\n8,test,0,\nJosé,val,0,1",
    ],
)
def test_the_ways_in_which_a_table_is_saved(read, text):
    labels = read(text)
    assert labels.attributes == ["hat", "bag"]
    assert [labels.by_name[name] for name in NAMES] == EXPECTED
    assert labels.notes == []


def test_text_and_classes_become_one_attribute_for_each_value(read):
    labels = read("id,colour,bag,class\n7,Red,no,10\n8,blue ,handbag,2\nJosé,,no,2")
    assert labels.attributes == [
        *("colour_blue", "colour_red", "bag_handbag", "bag_no", "class_2", "class_10")
    ]
    assert [labels.by_name[name].values for name in NAMES] == [
        (0, 1, 0, 1, 0, 1),
        (1, 0, 1, 0, 1, 0),
        (-1, -1, 0, 1, 1, 0),
    ]


def test_what_is_left_out_is_noted(read):
    labels = read("id,hat,age,notes\n7,1,31,blurry\n8,0,45,\n9,1,50,\nTotal,2,,")
    assert labels.attributes == ["hat"] and list(labels.by_name) == NAMES[:2]
    assert labels.notes[0] == "no sample for 2 rows: 9, Total."
    assert "age, notes" in labels.notes[1]


def test_ticks_alone_are_not_taken_to_imply_no(read):
    labels = read("id,hat,bag\n7,x,\n8,,x")
    assert labels.by_name[NAMES[0]].values == (1, -1)
    assert "An empty cell means unknown" in labels.notes[0]


def test_a_row_may_name_a_folder_of_samples(read):
    names = ["01/01", "01/02", "02/01"]
    labels = read("person,hat\n1,1\n2,0", names)
    assert [labels.by_name[name] for name in names] == [
        *(Label((1,), person="1"), Label((1,), person="1"), Label((0,), person="2"))
    ]
    with pytest.raises(EventkitError, match="line 2: 1 could be 01, 01/01, 02/01"):
        read("id,hat\n1,1\n2,0", names)


def test_a_track_stands_in_for_the_person(read):
    labels = read("file,track,hat\n007.jpg,03,1\n008.jpg,3,0")
    assert labels.attributes == ["hat"]
    assert {label.person for label in labels.by_name.values()} == {"3"}


@pytest.mark.parametrize("nobody", ["", "NaN", "n/a", "Unknown", "-1", "-1.0", "#REF!"])
def test_samples_of_no_known_person_are_not_one_person(read, nobody):
    labels = read(f"file,person,hat\n7,{nobody},1\n8,{nobody},0\nJosé,\uff14,0")
    assert [labels.by_name[name].person for name in NAMES] == ["", "", "4"]


def test_like_names_are_told_apart_by_spelling_and_by_split(read):
    names = ["1.jpg", "01.jpg", "train/a.jpg", "test/a.jpg"]
    labels = read("file,split,hat\n01.jpg,,1\n1.jpg,,0\na.jpg,test,1\na.jpg,train,0", names)
    assert [labels.by_name[name].values for name in names] == [(0,), (1,), (0,), (1,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "\n7,train,1,0", "lines 2 and 6 are both for images/007.jpg"),
        (PLAIN + "9,train,1,0\n9,train,1,0", "lines 5 and 6 are both for 9"),
        (PLAIN.replace("test,0", "test,yse"), "line 3: hat is 'yse'"),
        (PLAIN.replace("test,0", "test,2"), "line 3: hat is '2'"),
        (PLAIN.replace("test", "holdout"), "line 3: the split is 'holdout'"),
        (PLAIN.replace(",0", ",-1"), "-1 could mean no or unknown"),
        (PLAIN.replace("bag", "hat"), "two columns are named 'hat'"),
        (PLAIN.replace("val,0,1", "val,0,1,1"), "line 4: 5 cells"),
        (PLAIN.partition("\n")[2], "no header"),
        (PLAIN.partition("\n")[0], "no rows below its header"),
        (PLAIN.encode("cp1252"), "Save it as CSV UTF-8"),
        ("file,hat\na.jpg,1", "no row matches a sample"),
        ("", "is empty"),
    ],
)
def test_what_is_refused(read, text, message):
    with pytest.raises(EventkitError, match=message):
        read(text)
