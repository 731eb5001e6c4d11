import os
import shutil
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from beyondtask.data.reading import sources
from beyondtask.data.reading.pictures import decode
from beyondtask.errors import InputError
from tests.support import complete, encoded, picture, prepared, project, tinted_photos, write_files

PHOTOS = tinted_photos(("rouge foncé", "007", "train"), each=5)
CLUTTER = {
    ".DS_Store": b"x",
    "007/._0.png": b"x",
    "007/Thumbs.db": b"x",
    "007/.ipynb_checkpoints/0-checkpoint.png": PHOTOS["007/0.png"],
    "__MACOSX/007/0.png": b"x",
    "README.txt": b"x",
}


def images(source, **settings):
    return {"kind": "images", "source": source, "size": 8} | settings


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def test_classes_are_split_and_their_pictures_kept():
    stored, arrays = prepared(images(write_files("photos", PHOTOS)))
    assert stored.result["classes"] == ["007", "rouge foncé", "train"]
    assert (stored.result["train"], stored.result["test"]) == ([4] * 3, [1] * 3)
    found = {
        image.transpose(1, 2, 0).tobytes(): stored.result["classes"][label]
        for split in ("train", "test")
        for image, label in zip(arrays[f"{split}_images"], arrays[f"{split}_labels"], strict=True)
    }
    assert found == {Image.open(p).tobytes(): p.parent.name for p in Path("photos").glob("*/*")}


@pytest.mark.parametrize("packing", ["folder", "zip", "gztar", "xztar", "tar"])
def test_an_untidy_copy_is_the_same_dataset(packing):
    clean, _ = prepared(images(write_files("clean", PHOTOS)))
    untidy = {unicodedata.normalize("NFD", n).replace(".png", ".PNG"): c for n, c in PHOTOS.items()}
    source = write_files("untidy", under("My export/v2", untidy | CLUTTER))
    if packing != "folder":
        source = shutil.make_archive("packed", packing, source)
    planned = project(images(source))
    assert planned.datasets["data"].prepared.folder == clean.folder
    assert "1 file(s) are not images" in planned.notes()[0]
    shutil.rmtree(clean.folder)
    assert prepared(images(source))[0].record["files"] == clean.record["files"]


def write_zip_without_utf8_flag(encoding, create_system):
    """Python would set the flag, so the archive gets a placeholder name that is then replaced."""
    encoded_name = "rouge foncé".encode(encoding)
    placeholder = "#" * len(encoded_name)
    with zipfile.ZipFile("photos.zip", "w") as archive:
        for name, content in PHOTOS.items():
            info = zipfile.ZipInfo(name.replace("rouge foncé", placeholder))
            info.create_system = create_system
            archive.writestr(info, content)
    path = Path("photos.zip")
    path.write_bytes(path.read_bytes().replace(placeholder.encode(), encoded_name))
    return path.name


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_zip_from_unix_keeps_accented_class_names(encoding):
    stored, _ = prepared(images(write_zip_without_utf8_flag(encoding, create_system=3)))
    assert stored.result["classes"] == ["007", "rouge foncé", "train"]


def test_zip_in_an_unknown_windows_code_page_is_refused():
    with pytest.raises(InputError, match=r"names in photos\.zip are not UTF-8"):
        project(images(write_zip_without_utf8_flag("cp850", create_system=0)))


def test_a_given_split_is_kept_and_validation_is_announced():
    few = {name: content for name, content in PHOTOS.items() if name.endswith(("0.png", "1.png"))}
    rest = {name: content for name, content in PHOTOS.items() if name not in few}
    files = under("Train", rest) | under("test", few) | under("val", few)
    stored, _ = prepared(images(write_files("photos", files)))
    assert (stored.result["train"], stored.result["test"]) == ([3] * 3, [2] * 3)
    assert "validation images" in project(images("photos")).notes()[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (PHOTOS | {"007/older/9.png": b""}, "not in matching folders"),
        (PHOTOS | {"overview.png": b""}, "not in matching folders"),
        (PHOTOS | {"single/0.png": b""}, "one image, and need two to hold one out: single"),
        (PHOTOS | {"a|b/0.png": b"", "a|b/1.png": b""}, r"rename 'a\|b'"),
        (under("test", PHOTOS) | under("val", PHOTOS), "cannot tell training from held-out"),
        (under("train", PHOTOS) | {"test/007/0.png": b""}, "no test image: rouge foncé, train"),
        ({"train/0.png": b"", "train/1.png": b"", "test/2.png": b""}, "in no class folder"),
        ({"0.png": b"", "1.png": b""}, "found only 'photos'"),
        ({"birds.zip": b""}, "only archives: photos/birds.zip"),
        ({"notes.txt": b""}, "holds no images"),
    ],
)
def test_unclear_layouts_are_refused_before_any_job(files, message):
    with pytest.raises(InputError, match=message):
        project(images(write_files("photos", files)))


def test_a_source_given_twice_is_refused():
    archive = shutil.make_archive("packed", "zip", write_files("photos", PHOTOS))
    with pytest.raises(InputError, match="are the same image"):
        project(images(["photos", archive]))


@pytest.mark.parametrize("packing", ["zip", "gztar", "tar"])
def test_a_truncated_archive_is_refused(packing):
    archive = Path(shutil.make_archive("packed", packing, write_files("photos", PHOTOS)))
    whole = archive.read_bytes()
    for size in range(512, len(whole.rstrip(b"\0")) - 512, 512):
        archive.write_bytes(whole[:size])
        with pytest.raises(InputError, match="cannot read the archive"):
            project(images(archive.name))


def test_unreadable_images_are_named_and_counted():
    files = PHOTOS | {"007/0.png": PHOTOS["007/0.png"][:90], "train/phone.heic": b"ftypheic"}
    with pytest.raises(InputError, match=r"(?s)2 image\(s\) cannot.*007/0.png.*train/phone.heic"):
        prepared(images(write_files("photos", files)))


def test_only_changed_files_are_hashed_again_and_only_new_content_counts(monkeypatch):
    def folder():
        return project(images("photos")).datasets["data"].prepared.folder

    write_files("photos", PHOTOS)
    hashed, original = [], sources._file_md5
    monkeypatch.setattr(sources, "_file_md5", lambda path: hashed.append(path) or original(path))
    before = folder()
    hashed.clear()
    os.utime("photos/007/1.png", (1, 1))
    assert folder() == before
    assert hashed == [Path("photos/007/1.png")]
    Path("photos/007/1.png").write_bytes(encoded(picture(99)))
    assert folder() != before


def test_a_source_that_changes_while_its_job_waits_is_refused():
    planned = project(images(write_files("photos", PHOTOS)))
    Path("photos/007/new.png").write_bytes(encoded(picture(99)))
    with pytest.raises(InputError, match="changed after this job was planned"):
        complete(planned, planned.datasets["data"].prepared)


def turned(image):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encoded(image.transpose(Image.Transpose.ROTATE_90), exif=exif)


def sixteen_bit(image):
    return Image.fromarray(np.asarray(image).astype(np.uint16) * 257)


def widened(image):
    return encoded(Image.fromarray(np.pad(np.asarray(image), [(0, 0), (3, 3)], mode="edge")))


@pytest.mark.parametrize(
    "save",
    [
        turned,
        widened,
        lambda image: encoded(image.convert("RGBA")),
        lambda image: encoded(image.convert("LA")),
        lambda image: encoded(image.convert("P"), "GIF"),
        lambda image: encoded(image.convert("RGB").convert("CMYK"), "TIFF"),
        lambda image: encoded(sixteen_bit(image)),
        lambda image: encoded(sixteen_bit(image), "TIFF"),
        lambda image: encoded(sixteen_bit(image), "PPM"),
    ],
)
def test_a_picture_reads_the_same_however_it_was_saved(save):
    grey = picture(0).convert("L")
    np.testing.assert_array_equal(decode(save(grey), 3, 8), [np.asarray(grey)] * 3)


def test_transparency_is_white_and_float_pixels_are_refused():
    assert (decode(encoded(Image.new("RGBA", (8, 8), (9, 9, 9, 0))), 3, 8) == 255).all()
    with pytest.raises(ValueError, match="no standard range"):
        decode(encoded(Image.new("F", (8, 8), 0.5), "TIFF"), 3, 8)
