from overflight_bench.accuracy import format_accuracy, measure_accuracy


def test_accuracy_holds_on_real_training_sequences(data):
    scores = measure_accuracy(data, "train", ["marienplatz", "MunichCrossroad01", "AA_Crossing_01"])
    idf1 = {(name, each.class_name, each.match): each.pooled.idf1 for name in scores for each in scores[name]}
    assert idf1["automatic", "pedestrian", "0.5 m"] > 0.72
    assert idf1["automatic", "vehicle", "IoU 0.5"] > 0.88
    assert idf1["seeded", "pedestrian", "0.5 m"] > 0.85
    assert idf1["detections", "pedestrian", "0.5 m"] > 0.97


def test_sequences_are_found_and_set_beside_the_paper(flight, tmp_path):
    folder = tmp_path / "aerialmpt/test/pasing7"
    folder.parent.mkdir(parents=True)
    flight.copy(folder)
    (folder / "truth.csv").rename(folder / "gt.txt")
    table = format_accuracy(measure_accuracy(tmp_path, "test", []))
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    assert [row[-1] for row in rows if row[0] == "automatic"] == ["", ""]
    assert next(row[-1] for row in rows if row[:2] == ["seeded", "IoU 0.5"]) == "67.6 / 33.1"
    assert all(float(row[3]) > 60 for row in rows[2:] if row[1] == "0.5 m")


def test_a_folder_without_sequences_is_named(call):
    assert "no such sequence" in call("overflight-bench", "accuracy", "--data", ".", status=2).stderr
