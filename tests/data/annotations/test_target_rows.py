import pytest

from eventssl import EventSSLError
from tests.data.target_helpers import load_targets
from tests.factories import write_file

BOX = {"x/a.dat@0.5s": [("car", 1, 2, 3, 4)]}
POINT = {"x/a.dat@0.5s": [("point", 1.5, 2)]}
FLAGS = {"x/a.dat": [("person",), ("train",)], "x/b.dat": []}


@pytest.mark.parametrize(
    ("table", "task", "expected"),
    [
        ("file,t_s,x,y\na,0.5,1.5,2\nb,0.5,NA,NA", "keypoints", POINT),
        ("Pupils\nFile;Time (ms);X (px);Y (px)\na;500;1,5;2", "keypoints", POINT),
        (
            "file,t_s,joint,x,y,visible\na,0:00.5,hip,1,2,1\na,0.5,toe,0,0,0",
            "keypoints",
            {"x/a.dat@0.5s": [("hip", 1, 2)]},
        ),
        ("file,t_s,x,y,w,h,label\na,0.5,1,2,3,4,car\na,0.5,1,2,3,4,car", "detection", BOX),
        ("file,timestamp_us,class,xmin,ymin,xmax,ymax\na,500000,car,1,2,4,6\na,500000,,,,,", "detection", BOX),
        ("file,t_s,x0,y0,x1,y1,label\na,0.5,1,2,4,6,car", "detection", BOX),
        ("file,t_s,cx,cy,width,height,label\na,0.5,2.5,4,3,4,car", "detection", BOX),
        ("file,value\na,-3\nb,\nc,2.5", "regression", {"x/a.dat": [("value", -3)], "y/c.dat": [("value", 2.5)]}),
        ("file,start_s,end_s,value\na,0,1,7", "regression", {"x/a.dat@0.0-1.0s": [("value", 7)]}),
        ("file,t_s,value\na,0.5,7", "regression", {"x/a.dat@0.5s": [("value", 7)]}),
        ("file,car,person,train\na,0,1,1\nb,0,0,0\nc,,,", "multilabel", FLAGS),
        ("file,person,train,bus\na,x,x,\nb,,,\nc,NA,NA,NA", "multilabel", FLAGS),
    ],
    ids=lambda value: str(value)[:30],
)
def test_columns_decide_the_task(four_recordings, table, task, expected):
    write_file(four_recordings / "labels.csv", table)
    assert load_targets(four_recordings, folders="x=plain,y=plain") == (task, expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,t,x,y\na,5,1,2", "line 2: the column 't' has no unit"),
        ("file,t_s,x,y\na,0.5,1,", "line 2: y must be a finite number, not ''"),
        ("file,t_s,x,y\na,0.5,1,2\na,0.5,3,4", "line 3: a has another 'point' at the same time in line 2"),
        ("file,t_s,x,y,w,label\na,0.5,1,2,3,car", "line 1: a box needs the columns x, y, w and h"),
        ("file,t_s,x,y,w,h,label\na,0.5,1,2,3,4,car\na,0.6,1,2,3,4,", "line 3: its label is blank"),
        ("file,value\na,1\nb,2\nc,fast", "line 4: value must be a finite number, not 'fast'"),
        ("file,car,bus\na,1,0\nb,0,1\nc,1,2\nd,1,1", "line 4: bus must be 0 or 1, not '2'"),
        ("file,x,y\na,1,2", "or file, t_s, x and y"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_row_is_named(four_recordings, table, message):
    write_file(four_recordings / "labels.csv", table)
    with pytest.raises(EventSSLError, match=message):
        load_targets(four_recordings)
