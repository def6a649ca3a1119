import json
import unicodedata

import numpy as np
import pytest
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from registra.core.analysis.point_plausibility import point_warnings
from registra.core.base.errors import InputError, RegistraError
from registra.core.data.source import Source
from registra.core.io.points import list_point_files, read_points
from registra.core.project.locating.locate import locate_points
from registra.core.project.section import Section

POINTS = [[10, 20], [150, 90]]


def section(path, **fields):
    source = Source(
        path=path, **{key: fields.pop(key) for key in ("crop", "scene") if key in fields}
    )
    return Section(**{"id": f"id-{path}", "source": source, "size": (200, 150)} | fields)


def located(tmp_path, text, items, name="points.csv", **options):
    (tmp_path / name).write_text(text, "utf-8")
    return locate_points([read_points(tmp_path / name)], items, **options)


def feature(kind, coordinates, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


# A square about pixel (150, 90), with extra corners along one side.
CELL = [[[148.5, 88.5], [149, 88.5], [149.2, 88.5], [152.5, 88.5], [152.5, 92.5], [148.5, 92.5]]]
FEATURES = [
    feature("MultiPoint", [[10.5, 20.5]], objectType="annotation"),
    feature("Polygon", [[[0, 0], [99, 0], [0, 99]]], objectType="annotation"),
    feature("Polygon", CELL, objectType="cell", classification={"names": ["A", "B"]}),
]
FILES = {
    "plain.csv": "x,y\n10,20\n150,90\n",
    "excel.csv": "\ufeffCellules é\n\nfile;X;Y\n海馬.png;10,0;20\n;;\n海馬.png;150;90,0\n",
    "imagej.csv": " ,Label,Area,XM,YM\n1,海馬.png:0001-0002,5,10,20\n2,海馬.png:3,5,150,90\n",
    "qupath.tsv": "Image\tCentroid X µm\tCentroid Y µm\n海馬.png\t21\t41\n海馬.png\t301\t181\n",
    "pixels.txt": "Centroid Y px\tCentroid X px\n20.5\t10.5\n90.5\t150.5\n",
    "pynutil.csv": "X,Y,image_width,image_height,section number\n"
    "31,61,600,450,7\n451,271,600,450,7",
    "tissue_positions.csv": "barcode,in_tissue,array_row,array_col,pxl_row_in_fullres,"
    "pxl_col_in_fullres\nACGTACGT-1,1,0,0,20,10\nACGTACGA-1,0,1,1,90,150\n",
    "tissue_positions_list.csv": "ACGTACGT-1,1,0,0,20,10\nACGTACGA-1,0,1,1,90,150\n",
    "tight.csv": "X(µm),Y(µm)\n20,40\n300,180\n",
    "square.csv": "x[um],y[um]\n20,40\n300,180\n",
    "millimetres.csv": "x (mm),y (mm)\n0.02,0.04\n0.3,0.18\n",
    "nanometres.csv": '"x [nm]","y [nm]"\n20000,40000\n300000,180000\n',
    "from_r.csv": "Centroid.X.µm,Centroid.Y.µm\n21,41\n301,181\n",
    "units.csv": "id,x,y\n,µm,µm\n1,20,40\n2,300,180\n",
    "no_units.csv": "x,y,area\n-,-,[px²]\n10,20,5\n150,90,5\n",
    "imaris.csv": " \nPosition\n ==================== \n"
    "Position X,Position Y,Position Z,Unit,Category,Collection,Time,ID,\n"
    "21,41,0.5,µm,Spot,Position,1,0,\n301,181,3.25,µm,Spot,Position,1,1,\n",
    "trackmate.csv": "LABEL,ID,POSITION_X,POSITION_Y,FRAME\nLabel,Spot ID,X,Y,Frame\n"
    "Label,Spot ID,X,Y,Frame\n,,(micron),(micron),\nID1,1,20,40,0\nID2,2,300,180,0\n",
    "napari.csv": "index,axis-0,axis-1\n0.0,20,10\n1.0,90,150\n",
    "regionprops.csv": "label,centroid-0,centroid-1\n1,20,10\n2,90,150\n",
    "Results.xls": " \tX\tY\n1\t10\t20\n2\t150\t90\nMean\t80\t55\n",
    "class.csv": "class,x,y\nMyc,10,20\nMax,150,90\n",
    "label.csv": "label,x,y\nMin2,10,20\nMax,150,90\n",
    "gene.csv": "gene,x,y\nMyc,10,20\nMax,150,90\nMean,80,55\nMax,150,90\nTotal,2,\n",
    "collection.geojson": json.dumps({"type": "FeatureCollection", "features": FEATURES}),
    "bare.json": json.dumps(FEATURES),
    "counter.xml": "<CellCounter_Marker_File><Image_Properties><Image_Filename>海馬.png"
    "</Image_Filename></Image_Properties><Marker_Data><Marker_Type><Type>1</Type><Name>a&b</Name>"
    "<Marker><MarkerX> 10</MarkerX><MarkerY>20 </MarkerY></Marker></Marker_Type><Marker_Type>"
    "<Type>2</Type><Marker><MarkerX>150</MarkerX><MarkerY>90</MarkerY></Marker></Marker_Type>"
    "<Marker_Type><Type>3</Type></Marker_Type></Marker_Data></CellCounter_Marker_File>",
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_clean_files_pixels(tmp_path, name):
    result = located(tmp_path, FILES[name], [section("/a/海馬.png", pixel_um=2, number=7)], name)
    assert result.xy == pytest.approx(np.array(POINTS))
    assert result.item.tolist() == [0, 0] and not result.warnings


def test_classes(tmp_path):
    for name, classes in {"bare.json": ["", "A: B"], "counter.xml": ["a&b", "Type 2"]}.items():
        (tmp_path / name).write_text(FILES[name], "utf-8")
        assert read_points(tmp_path / name).classes == classes


def test_spellings_of_a_class_are_one_and_summaries_are_no_points(tmp_path):
    rows = ["1,,1,2,névé", "2,,1,2,NE\u0301VÉ", "3,,1,2,névé", "4,Mean,1,2,", "5,SD,0,0,"]
    result = located(tmp_path, "\n".join([" ,Label,X,Y,Class", *rows]), [section("/a.png")])
    names, codes = result.classes()
    assert (names, codes.tolist()) == (["névé"], [0, 0, 0])
    assert result.xy.tolist() == [[1, 2]] * 3


def test_visium_says_which_spots_are_off_the_tissue(tmp_path):
    name = "tissue_positions.csv"
    result = located(tmp_path, FILES[name], [section("/a.png")], name)
    assert result.off_tissue.tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x (mm),y (µm)\n1,2", "different units"),
        ("x,y,Unit\n1,2,µm\n1,2,mm", 'line 3, the unit changes to "mm"'),
        ("x,y\n(inch),(inch)\n1,2", "line 2, .* is not a number"),
        ("index,shape-type,vertex-index,axis-0,axis-1\n0,polygon,0,1,2", "corners"),
    ],
)
def test_unclear_units_and_outlines_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        located(tmp_path, text, [section("/a.png", pixel_um=2)])


def write_rois(path):
    point = ImagejRoi.frompoints([[10, 20]])
    point.roitype = ROI_TYPE.POINT
    oval = ImagejRoi(roitype=ROI_TYPE.OVAL, left=148, right=153, top=89, bottom=92)
    line = ImagejRoi(roitype=ROI_TYPE.LINE, x2=5, y2=5)
    rois = [point, oval, line, ImagejRoi.frompoints(np.array(CELL[0], np.float32))]
    roiwrite(
        path,
        rois if path.suffix == ".zip" else rois[-1],
        name=list("abcd") if path.suffix == ".zip" else None,
    )
    return path


def test_imagej_rois(tmp_path):
    assert read_points(write_rois(tmp_path / "a.zip")).xy == pytest.approx(
        np.array([*POINTS, POINTS[1]])
    )
    assert read_points(write_rois(tmp_path / "a.roi")).xy == pytest.approx(np.array(POINTS[1:]))


def test_visium_positions_follow_its_small_image(tmp_path):
    (tmp_path / "scalefactors_json.json").write_text('{"tissue_lowres_scalef": 0.1}')
    name = "tissue_positions.csv"
    result = located(tmp_path, FILES[name], [section("/tissue_lowres_image.png")], name)
    assert result.xy[1] == pytest.approx([14.55, 8.55])


def test_units_and_scale_can_be_given(tmp_path):
    items = [section("/a.png")]
    assert located(tmp_path, "x,y\n31,61", items, scale=3).xy[0] == pytest.approx([10, 20])
    assert located(tmp_path, "x,y\n5,10", items, units="um", pixel_um=0.5).xy.tolist() == [[10, 20]]
    with pytest.raises(InputError, match=r"in µm, but a.png has no pixel size"):
        located(tmp_path, "x (µm),y (µm)\n5,10", items)


def test_points_find_their_own_section(tmp_path):
    """AP_histology 13: points landed on the wrong section. DeepSlice 37: names were refused."""
    paths = ["/P1/OD.png", "/P2/OD.png", unicodedata.normalize("NFD", "/é 1.5.tif"), "/é 1.tif"]
    items = [*map(section, paths), *(section("/s.czi", scene=n, id=f"s{n}") for n in (0, 1))]
    names = [
        r"C:\data\P2\od.PNG",
        "P1/OD",
        "É 1.5",
        "é 1.jpg",
        "s.czi - Scene #2",
        "s0",
        "lost.png",
    ]
    result = located(tmp_path, "file,x,y\n" + "".join(f"{name},1,2\n" for name in names), items)
    assert result.item.tolist() == [1, 0, 2, 3, 5, 4, -1]
    assert result.warnings == ('points.csv: 1 points are on no image here ("lost.png").',)
    with pytest.raises(InputError, match=r'"OD.png" is ambiguous'):
        located(tmp_path, "file,x,y\nOD.png,1,2\n", items)
    assert located(tmp_path, "item,file,x,y\ns1,s.czi,1,2\n", items).item.tolist() == [5]
    with pytest.raises(InputError, match="does not say which image"):
        located(tmp_path, "x,y\n1,2\n", items)
    with pytest.raises(RegistraError, match="on no image"):
        located(tmp_path, "file,x,y\nother.png,1,2\n", items[:1])


def test_one_file_for_each_section(tmp_path):
    items = [section(f"/{name}.png") for name in ("b_1", "b_10", "c_s003", "empty", "unseen")]
    for name in ("b_10 cells.csv", "CellCounter_b_1.csv", "other_s3.csv", "._b_1.csv", "notes.csv"):
        (tmp_path / name).write_text("x,y\n1,2\n")
    (tmp_path / "empty.csv").write_text("x,y\n")
    result = locate_points([*map(read_points, list_point_files([tmp_path]))], items)
    assert result.item.tolist() == [0, 1, -1, 2]
    assert result.covered == {item.id for item in items[:4]}
    assert "notes" in result.warnings[0]


def test_points_on_a_slide_go_to_the_crop_that_holds_them(tmp_path):
    """ABBA 172: an early choice in import blocked the link to QuPath."""
    crops = [section("/s.tif", id=f"at{left}", crop=(left, 5, 100, 99)) for left in (0, 100)]
    result = located(tmp_path, FILES["bare.json"], crops, "s.geojson")
    assert result.item.tolist() == [0, 1]
    assert result.xy == pytest.approx(np.array([[10, 15], [50, 85]]))
    for items, chosen in ((crops, {"at100"}), (crops[1:], ())):
        result = located(tmp_path, FILES["bare.json"], items, "s.geojson", chosen=chosen)
        assert result.item.tolist() == [-1, 0]


@pytest.mark.parametrize(
    ("change", "fault", "units"),
    [
        (lambda xy: xy, None, None),
        (lambda xy: xy / 9 + (60, 40), None, None),
        (lambda xy: xy * 4, "lie outside the image", "auto"),
        (lambda xy: xy * 0.25, "crowd the top left corner", "um"),
        (lambda xy: xy * (0.05, 1), "miss the tissue", "auto"),
    ],
)
def test_wrong_units_are_noticed(tmp_path, toy_atlas, toy_section, change, fault, units):
    xy = change(np.random.default_rng(0).uniform((35, 20), (165, 130), (200, 2)))
    text = "x,y\n" + "".join(f"{x},{y}\n" for x, y in xy)
    warnings = point_warnings(located(tmp_path, text, [toy_section(pixel_um=0.25)]), toy_atlas)
    assert [(fault in w.message, w.units) for w in warnings] == [(True, units)] * bool(fault)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [*FILES, "a.roi", "a.zip"])
def test_damaged_files(tmp_path, survives_damage, name):
    if name in FILES:
        (tmp_path / name).write_text(FILES[name], "utf-8")
    else:
        write_rois(tmp_path / name)
    items = [section("/海馬.png", pixel_um=2, number=7)]
    survives_damage(
        tmp_path / name,
        lambda path: point_warnings(locate_points([read_points(path)], items), None),
    )
