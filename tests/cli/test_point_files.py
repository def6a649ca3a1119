from pathlib import Path


def test_a_folder_of_points_is_filtered_by_item_and_never_counted_again(lab, registra, rows):
    registra("place sections --atlas atlas/reference.tif --voxel-um 10 --out out")
    Path("points").mkdir()
    for depth in (1, 2, 10):
        Path(f"points/s{depth}.csv").write_text(f"x,y\n{depth},3\n")
    assert registra("map-points out points --out points/mapped.csv").status == 0
    second = rows()[1]["item"]
    done = registra(f"map-points out points --item {second} --out one.csv")
    assert (done.status, "Warning" in done.errors) == (0, False)
    found = [(row["x"], row["item"], row["atlas_0_um"]) for row in rows("one.csv")]
    assert found == [("1", "", ""), ("2", second, "20.000"), ("10", "", "")]
    registra("export out --format structures --points points --out tables")
    assert [row["counted"] for row in rows("tables/point_totals.csv")] == ["1", "1", "1", "3"]


def test_batch_reads_plain_headers_and_names_the_rest(lab, registra, rows, picture):
    picture("scan.png", 1)
    picture("photo.png", 2)
    Path("pairs.csv").write_text(
        "OCT,fundus photo,eye,scan size [mm],grader\nscan.png,photo.png,OS,6x6,AB\n"
    )
    done = registra("batch pairs.csv --out out")
    assert 'not used: "grader"' in done.errors
    assert (rows()[0]["fundus"], rows()[0]["eye"]) == ("photo.png", "left")
