"""Which image a row belongs to. Each point's x is the number of the image that it is from."""

import json

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from registra.core.base.errors import RegistraError
from registra.core.data.source import Source
from registra.core.io.points import list_point_files, read_point_files
from registra.core.project.locating.locate import locate_points
from registra.core.project.section import Section


def section(path, scene=0, id=None):
    source = Source(path=path, scene=scene)
    return Section(id=id or source.path.stem, source=source, size=(200, 150))


SERIES = [section(f"/lab/brain_s00{n}.png", id=f"section-{n}") for n in (1, 2, 3)]
SCENES = [section("/lab/slide.czi", n - 1, f"section-{n}") for n in (1, 2, 3)]


def each(header, row):
    return "\n".join([header, *(row.format(n=n, z=n - 1) for n in (1, 2, 3))])


def markers(image, planes=(1, 2, 3)):
    found = "".join(
        f"<Marker><MarkerX>{n}</MarkerX><MarkerY>9</MarkerY><MarkerZ>{n}</MarkerZ></Marker>"
        for n in planes
    )
    return (
        f"<CellCounter_Marker_File><Image_Properties><Image_Filename>{image}</Image_Filename>"
        f"</Image_Properties><Marker_Data><Marker_Type><Type>2</Type>{found}</Marker_Type>"
        "</Marker_Data></CellCounter_Marker_File>"
    )


def geojson(x):
    return json.dumps({"type": "Point", "coordinates": [x + 0.5, 9.5]})


def locate(folder, files, items, **options):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    folders = dict.fromkeys((folder / name).parent for name in files) or [folder]
    return locate_points(read_point_files(folders), items, **options)


def xs(located):
    return {item.id: located.xy[rows, 0].round().tolist() for item, rows in located.by_item()}


ALL = {f"section-{n}": [n] for n in (1, 2, 3)}
NAMED = {
    "a file each": {f"brain_s00{n}_cells.csv": f"x,y\n{n},9" for n in (1, 2, 3)},
    "numbered files": {f"cfos_s{n}.csv": f"x,y\n{n},9" for n in (1, 2, 3)},
    "a folder each": {f"brain_s00{n}/cells.csv": f"x,y\n{n},9" for n in (1, 2, 3)},
    "CellProfiler": {
        "Nuclei.csv": each(
            "ImageNumber,ObjectNumber,FileName_Fos,FileName_DNA,AreaShape_Center_X,"
            "AreaShape_Center_Y,Location_Center_X,Location_Center_Y",
            "{n},1,fos{n}.tif,brain_s00{n}.png,{n},9,{n},9",
        )
    },
    "CellProfiler's three tables": {
        "My_Nuclei.csv": each("ImageNumber,AreaShape_Center_X,AreaShape_Center_Y", "1{z},{n},9"),
        "My_Image.csv": each("Count_Nuclei,FileName_DNA,ImageNumber", "1,brain_s00{n}.png,1{z}"),
        "My_Experiment.csv": "Key,Value\nCellProfiler_Version,4.2.6",
    },
    "bare labels": {"Results.csv": each(" ,Label,X,Y", "{n},brain_s00{n},{n},9")},
    "with selections": {"R.csv": each(" ,Label,X,Y", "{n},C2-brain_s00{n}:0009-000{n},{n},9")},
    "slice labels": {"R.csv": each(" ,Label,X,Y,Slice", "{n},Stack.tif:brain_s00{n},{n},9,{n}")},
    "names as sections": {"cells.csv": each("section,x,y", "brain_s00{n},{n},9")},
    "cellfinder": {"cells.xml": markers("placeholder.tif")},
}
STACKED = {
    "Fiji": {"Results.csv": each(" ,X,Y,Slice", "{n},{n},9,{n}")},
    "CellProfiler": {"N.csv": each("ImageNumber,Location_Center_X,Location_Center_Y", "{n},{n},9")},
    "napari": {"Points.csv": each("index,axis-0,axis-1,axis-2", "{z},{z}.0,9,{n}")},
    "TrackMate": {"spots.csv": each("POSITION_X,POSITION_Y,FRAME", "{n},9,{z}")},
    "Cell Counter": {"cells.xml": markers("")},
    "z": {"cells.csv": each("x,y,z", "{n},9,{n}")},
}
OF_SCENES = {
    "Scene": {"m.tsv": each("Image\tx\ty", "slide.czi - Scene #{n}\t{n}\t9")},
    "ScanRegion": {"m.tsv": each("Image\tx\ty", "slide.czi - ScanRegion{z}\t{n}\t9")},
    "CellProfiler": {"N.csv": each("FileName_A,Metadata_Series,x,y", "slide.czi,{z},{n},9")},
    "a column": {"m.csv": each("file,scene,x,y", "slide.czi,{n},{n},9")},
    "files": {f"slide.czi - Scene #{n}.geojson": geojson(n) for n in (1, 2, 3)},
    "regions": {f"slide.czi - ScanRegion{n - 1}.geojson": geojson(n) for n in (1, 2, 3)},
}


@pytest.mark.parametrize(
    ("files", "items"),
    [
        *(pytest.param(files, SERIES, id=name) for name, files in NAMED.items()),
        *(pytest.param(files, SCENES, id=name) for name, files in OF_SCENES.items()),
    ],
)
def test_choosing_an_item_or_having_one_only_filters(tmp_path, files, items):
    assert xs(locate(tmp_path, files, items)) == ALL
    chosen = locate(tmp_path, files, items, chosen={"section-2"})
    assert (xs(chosen), chosen.covered, chosen.warnings) == ({"section-2": [2]}, {"section-2"}, ())
    alone = locate(tmp_path, files, items[1:2])
    assert xs(alone) == {"section-2": [2]} and "on no image" in alone.warnings[0]


@pytest.mark.parametrize("name", STACKED)
def test_planes_are_sections_only_where_the_stack_is_the_series(tmp_path, name):
    assert xs(locate(tmp_path, STACKED[name], SERIES)) == ALL
    assert xs(locate(tmp_path, STACKED[name], SERIES, chosen={"section-2"})) == {"section-2": [2]}
    gapped = [section(f"/lab/brain_s00{n}.png") for n in (2, 3, 4)]
    for items in (SERIES[1:2], gapped, [section("/lab/a.png")]):
        with pytest.raises(RegistraError, match=r"runs from .* does not say which image each is"):
            locate(tmp_path, STACKED[name], items)


@pytest.mark.parametrize(
    "files",
    [
        {"brain_s002.csv": STACKED["Fiji"]["Results.csv"]},
        {"cells.xml": markers("brain_s002.tif")},
        {"cells.csv": each("x,y,z", "{n},9,{n}.5")},
        {"cells.csv": each("label,x,y", "ID{n},{n},9")},
        {"cells.csv": "file,x,y\nbrain_s002.png,1,9\n,2,9\n,3,9"},
    ],
)
def test_depths_and_labels_within_one_section_stay_together(tmp_path, files):
    assert xs(locate(tmp_path, files, SERIES, chosen={"section-2"})) == {"section-2": [1, 2, 3]}


def test_selections_on_a_stack(tmp_path):
    rois = [ImagejRoi.frompoints([[n, 9]], name=str(n)) for n in (1, 2, 3)]
    for position, roi in enumerate(rois, 1):
        roi.roitype, roi.position = ROI_TYPE.POINT, position
    roiwrite(tmp_path / "RoiSet.zip", rois)
    assert xs(locate(tmp_path, {}, SERIES)) == ALL


def test_scenes_are_found_by_the_names_in_their_file(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "slide.ome.tif") as file:
        for name in ("left", "middle", "right"):
            file.write(np.zeros((40, 40), np.uint8), metadata={"Name": name})
    files = {"m.csv": "Image,x,y\nslide.ome.tif - left,1,9\nslide.ome.tif - middle,2,9"}
    items = [section(path, 1, "section-2")]
    assert xs(locate(tmp_path, files, items)) == {"section-2": [2]}
    path.unlink()
    with pytest.raises(RegistraError, match=r"line 3, .* fits the same image"):
        locate(tmp_path, files, items)


@pytest.mark.parametrize(
    "files",
    [
        {"t.csv": "file,x,y\nP1/OD.png,1,9\nP2/OD.png,2,9"},
        {"t.csv": "FileName_A,PathName_A,x,y\nOD.png,D:\\P1,1,9\nOD.png,D:\\P2,2,9"},
        {"P1/OD.csv": "x,y\n1,9", "P2/OD.csv": "x,y\n2,9"},
    ],
)
def test_a_namesake_in_another_folder_is_another_image(tmp_path, files):
    assert xs(locate(tmp_path, files, [section("/lab/P2/OD.png")])) == {"OD": [2]}


def test_another_specimens_section_of_the_same_number_is_left_alone(tmp_path):
    files = {"m1_s002.csv": "x,y\n1,9", "m2_s002.csv": "x,y\n2,9", "rat_s002.csv": "x,y\n3,9"}
    assert xs(locate(tmp_path, files, [section("/lab/m2_s002.png")])) == {"m2_s002": [2]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"brain_s002.csv": "file,x,y\n\nother.png,1,9"}, 'line 3, "other.png" is on no image'),
        (
            {"t.csv": "item,file,x,y\nsection-2,,1,9\nsection-2,brain_s001.png,1,9"},
            "line 3, the it",
        ),
        ({"t.csv": "item,file,x,y\nsection-2,other.png,1,9"}, 'line 2, the item "section-2"'),
        ({"brain_s007.csv": "x,y\n1,9"}, "on no image"),
        ({"a.csv": "x,y\n1,9", "b.csv": "x,y\n2,9"}, "on no image"),
        ({"R.csv": " ,Label,X,Y\n1,first,1,9\n2,second,2,9"}, "on no image"),
        ({"brain_s002.csv": "ImageNumber,x,y\n1,1,9\n7,2,9"}, "ImageNumber runs from 1 to 7"),
        ({"brain_s002.csv": "x,y\n1,9", "brain_s003.parquet": "PAR1"}, "s003.parquet: .* as CSV"),
    ],
)
def test_what_contradicts_itself_or_names_no_image_is_refused(tmp_path, files, message):
    with pytest.raises(RegistraError, match=message):
        locate(tmp_path, files, SERIES, chosen={"section-2"})


def test_a_lone_file_of_another_section_is_not_taken_for_the_chosen_one(tmp_path):
    located = locate(tmp_path, {"brain_s001.csv": "x,y\n1,9"}, SERIES, chosen={"section-2"})
    assert xs(located) == {} and not located.covered
    assert located.warnings == ("No point is on section-2. They are on section-1.",)


def test_cellfinders_real_file_gives_a_section_its_own_plane(shared_data):
    path = shared_data / "formats/points/cells_two_types.xml"
    items = [section("/lab/plane_s660.tif"), section("/lab/a.tif")]
    located = locate_points(read_point_files([path]), items, chosen={"plane_s660"})
    assert (located.item == 0).sum() == path.read_text().count("<MarkerZ>660<") > 0
    located = locate_points(read_point_files([path]), items, chosen={"a"})
    assert xs(located) == {} and "section with its number" in located.warnings[-1]


def save_workbook(path, **sheets):
    workbook = Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)


def test_workbooks_and_their_sheets(tmp_path):
    save_workbook(tmp_path / "brain_s001.xlsx", Cells=[["Title"], [], ["X", "Y"], [1.0, 9]])
    sheets = {f"brain_s00{n}": [["x", "y"], [n, "9,0"]] for n in (2, 3)}
    save_workbook(tmp_path / "others.xlsx", Notes=[["Counted in May"]], **sheets)
    assert xs(locate(tmp_path, {}, SERIES)) == ALL
    save_workbook(tmp_path / "bad.xlsx", Cells=[[], ["x", "y"], [1, "two\nlines"]])
    with pytest.raises(RegistraError, match='row 3 of the sheet "Cells", "two lines"'):
        locate(tmp_path, {}, SERIES)


@pytest.mark.filterwarnings("ignore")
def test_damaged_workbooks(tmp_path, survives_damage):
    save_workbook(tmp_path / "a.xlsx", Cells=[["x", "y"], [1, 2]])
    survives_damage(tmp_path / "a.xlsx", lambda path: read_point_files([path]))


def test_no_point_is_counted_twice(tmp_path):
    save_workbook(tmp_path / "brain_s001.xlsx", Cells=[["x", "y"], [4, 9], [1, 9]])
    files = {
        "brain_s001.csv": "x,y\n1,9\n4,9",
        "mapped.csv": "x,y,item,status,atlas_0_um\n1,9,section-1,ok,5",
    }
    located = locate(tmp_path, files, SERIES)
    assert xs(located) == {"section-1": [1, 4]} and "repeats brain_s001.csv" in located.warnings[0]
    named = [tmp_path / name for name in files]
    assert len(list_point_files([tmp_path, named[0]])) == 2
    located = locate_points(read_point_files(named), SERIES)
    assert xs(located) == {"section-1": [1, 4]} and "mapped points" in located.warnings[0]
    assert xs(locate_points(read_point_files(named[1:]), SERIES)) == {"section-1": [1]}


@given(
    images=st.lists(st.integers(1, 5), min_size=1, max_size=8),
    chosen=st.sets(st.sampled_from(sorted(ALL)), min_size=1),
)
def test_any_choice_of_items_gives_each_the_points_that_it_had(tmp_path_factory, images, chosen):
    folder = tmp_path_factory.getbasetemp() / "any choice"
    files = {"t.csv": "file,x,y\n" + "".join(f"brain_s00{n}.png,{n},9\n" for n in [1, *images])}
    expected = {
        key: found for key, found in xs(locate(folder, files, SERIES)).items() if key in chosen
    }
    assert xs(locate(folder, files, SERIES, chosen=chosen)) == expected
    assert all(set(found) == set(ALL[key]) for key, found in expected.items())
