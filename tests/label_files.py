"""Generated label files in each format's usual variants, and readers of them that share no code with ours."""

import gzip
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import h5py
import nibabel
import nrrd
import numpy as np
import rasterio
import rasterio.shutil
import SimpleITK as sitk
import tifffile
from PIL import Image, ImageSequence, PngImagePlugin

VALUES = np.uint8([0, 1, 2, 4])
RANDOM = np.random.default_rng(0)
MASK = np.kron(RANDOM.choice(VALUES, (60, 90)), np.ones((5, 3), np.uint8))[:, :-3]
STACK = np.kron(RANDOM.choice(VALUES, (5, 7, 6)), np.ones((1, 3, 5), np.uint8))  # z, y, x
GREYS = np.stack([MASK] * 3, axis=-1)
PALETTE = [0, 0, 0, 128, 0, 0, 0, 128, 0, 7, 7, 7, 0, 0, 128]
AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -7], [0, 0, 3, 4], [0, 0, 0, 1]])
TRANSFORM = rasterio.Affine(0.5, 0, 7e5, 0, -0.25, 3e6)
WORLD = "0.5\n0\n0\n-0.25\n700000.25\n2999999.875\n"
DESCRIPTION_TAG = 270
ORIENTATION_TAG = 274
RESOLUTION_TAG = 282
ARTIST_TAG = 315
PRIVATE_TAG = 65000
MGH_GEOMETRY_AT = 30
MGH_VOXELS_AT = 284
MGH_DTYPES = {0: "u1", 1: ">i4", 4: ">i2"}
ALBERS = "+proj=aea +lat_1=29.5 +lat_2=45.5 +datum=WGS84"


class Seen(NamedTuple):
    """What another reader finds in a file."""

    labels: np.ndarray  # with its axes as read_labels has them
    facts: dict  # all that a remap must leave as it is
    affine: np.ndarray | None = None


class Variant(NamedTuple):
    """One way in which a format stores labels: how to write such a file, and how another library reads it."""

    write: Callable[[Path], object]
    read: Callable[[Path], Seen]
    labels: np.ndarray
    checksum: bool = False  # whether one covers its pixels


def by_itk(path):
    image = sitk.ReadImage(path)
    dims = min(3, image.GetDimension())
    axes = np.reshape(image.GetDirection(), (image.GetDimension(), -1)) * image.GetSpacing()
    affine = np.eye(4)
    affine[:dims, :dims] = axes[:dims, :dims]
    affine[:dims, 3] = image.GetOrigin()[:dims]
    affine = np.diag([-1, -1, 1, 1]) @ affine
    facts = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key in ("descrip", "Note", "pixdim[4]")}
    facts["size"] = image.GetSize()
    facts["affine"] = affine.round(4).tolist()
    labels = sitk.GetArrayFromImage(image)
    if path.suffix in (".tif", ".png"):
        return Seen(labels, facts)
    if path.suffix in (".mha", ".mhd"):
        return Seen(labels, facts, affine[:, [*range(dims)[::-1], *range(dims, 4)]])
    return Seen(labels.T, facts, affine)


def by_gdal(path):
    with rasterio.open(path) as raster:
        labels = np.moveaxis(raster.read(), 0, -1).squeeze()
        facts = {
            "transform": raster.transform,
            "crs": raster.crs,
            "points": [(point.row, point.col, point.x, point.y) for point in raster.gcps[0]],
            "masked": np.flatnonzero(raster.read_masks(1) == 0).tolist(),
            "tags": {name: text for name, text in raster.tags().items() if not name.startswith("TIFFTAG_")},
            "overviews": raster.overviews(1),
            "layout": raster.tags(ns="IMAGE_STRUCTURE").get("LAYOUT"),
            "description": raster.descriptions[0],
        }
        if raster.colorinterp[0].name == "palette":
            colors = np.array([raster.colormap(1)[index] for index in range(5)])
            facts["colors"] = zlib.crc32(colors[labels].tobytes())
        if raster.transform.is_identity:
            return Seen(labels, facts)
        origin, below, right = (np.array(raster.xy(*pixel)) for pixel in [(0, 0), (1, 0), (0, 1)])
    affine = np.eye(4)
    affine[:2, [0, 1, 3]] = np.transpose([below - origin, right - origin, origin])
    return Seen(labels, facts, affine)


def by_pillow(path):
    with Image.open(path) as image:
        facts = {key: image.info.get(key) for key in ("Author", "comment", "gamma")}
        if path.suffix != ".tif":
            facts["dpi"] = np.round(image.info.get("dpi", 0)).astype(int).tolist()
        facts["orientation"] = image.getexif().get(ORIENTATION_TAG, 1)
        if image.mode == "P":
            facts["colors"] = zlib.crc32(image.convert("RGBA").tobytes())
        if image.format == "TIFF":
            for code in ARTIST_TAG, PRIVATE_TAG:
                facts[code] = image.tag_v2.get(code)
        return Seen(np.array(image).astype(int), facts)


def by_opencv(path):
    return Seen(cv2.imread(str(path), cv2.IMREAD_UNCHANGED), {})


def pages_by_pillow(*words):
    """A reader of a TIFF's pages, which also requires each of the words in its description."""

    def read(path):
        with Image.open(path) as image:
            facts = {word: word in image.tag_v2[DESCRIPTION_TAG] for word in words}
            facts["resolution"] = float(image.tag_v2[RESOLUTION_TAG])
            pages = [np.array(page) for page in ImageSequence.Iterator(image)]
        assert all(facts.values())
        return Seen(np.array(pages), facts)

    return read


def mgh_by_hand(path):
    data = path.read_bytes()
    if path.suffix == ".mgz":
        data = gzip.decompress(data)
    *shape, _, dtype_code = struct.unpack_from(">5i", data, 4)
    voxels = np.frombuffer(data, MGH_DTYPES[dtype_code], count=np.prod(shape), offset=MGH_VOXELS_AT)
    labels = voxels.reshape(shape, order="F")
    spacing, *axes, centre = np.frombuffer(data, ">f4", count=15, offset=MGH_GEOMETRY_AT).reshape(5, 3)
    affine = np.eye(4)
    affine[:3, :3] = np.transpose(axes) * spacing
    affine[:3, 3] = centre - affine[:3, :3] @ np.divide(shape, 2)
    facts = {"version": data[:4], "footer": data[MGH_VOXELS_AT + labels.nbytes :], "affine": affine.round(4).tolist()}
    return Seen(labels, facts, affine)


def by_numpy(path):
    if path.suffix == ".npy":
        return Seen(np.load(path), {})
    with np.load(path) as arrays:
        return Seen(arrays["label"], {name: arrays[name].tolist() for name in arrays if name != "label"})


def by_h5py(path):
    with h5py.File(path) as file:
        label = file["masks/label"]
        facts = {
            "raw": file["raw"][()].tolist(),
            "unit": file.attrs["unit"],
            "spacing": label.attrs["spacing"].tolist(),
        }
        return Seen(label[()], facts)


def picture(labels=MASK, palette=None, beside=None, **options):
    """A writer through Pillow, which takes the options. ``beside`` has the text of each sidecar by its suffix."""

    def write(path):
        image = Image.fromarray(labels)
        if palette:
            image.putpalette(palette)
        image.save(path, **options)
        for suffix, text in (beside or {}).items():
            path.with_suffix(suffix).write_text(text)

    return write


def exif(orientation):
    data = Image.Exif()
    data[ORIENTATION_TAG] = orientation
    return data


def png_with_text(path):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("Author", "Müller")
    info.add(b"gAMA", struct.pack(">I", 45455))
    picture(pnginfo=info, dpi=(300, 150), exif=exif(6))(path)


def raster(labels=MASK, driver="GTiff", crs="EPSG:32616", transform=TRANSFORM, then=None, internal=True, **options):
    """A writer through GDAL, which takes the options.

    ``then`` is called with the open file, and ``internal`` says whether a mask band goes inside it.
    """

    def write(path):
        bands = np.moveaxis(np.atleast_3d(labels), -1, 0)
        size = {"width": labels.shape[1], "height": len(labels), "count": len(bands), "dtype": labels.dtype}
        with (
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal),
            rasterio.open(path, "w", driver, crs=crs, transform=transform, **size, **options) as file,
        ):
            file.write(bands)
            if then:
                then(file)

    return write


def described(file):
    file.update_tags(SURVEY="2026", AREA_OR_POINT="Point")
    file.set_band_description(1, "land cover")
    file.write_colormap(1, dict(enumerate(np.reshape(PALETTE, (-1, 3)).tolist())))


def control_points(file):
    file.gcps = (
        [rasterio.control.GroundControlPoint(*row) for row in [(0, 0, 5, 6), (9, 0, 5, 1), (0, 9, 8, 6)]],
        file.crs,
    )


def tiff(labels, **options):
    return lambda path: tifffile.imwrite(path, labels, **options)


def page_by_page(path):
    for number, page in enumerate(STACK):
        if number % 2:
            tifffile.imwrite(path, page, append=True, compression="zlib")
        else:
            tifffile.imwrite(path, page, append=True)


def itk(labels=STACK, compressed=True):
    def write(path):
        image = sitk.GetImageFromArray(labels)
        dims = labels.ndim
        image.SetSpacing([1.5, 2, 3][:dims])
        image.SetOrigin([10, -20, 30][:dims])
        image.SetDirection(np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1.0]])[:dims, :dims].ravel())
        image.SetMetaData("Note", "Läsion")
        sitk.WriteImage(image, path, compressed)

    return write


def nifti(labels=STACK.T, kind=nibabel.Nifti1Image, unit="mm", **options):
    def write(path):
        image = kind(labels, AFFINE, kind.header_class(**options), dtype=labels.dtype)
        image.header["descrip"] = b"kept"
        image.header.set_xyzt_units(unit)
        if labels.ndim > 3:
            image.header["pixdim"][4] = 2.5
        nibabel.save(image, path)

    return write


def mgh(dtype):
    def write(path):
        data = bytearray(nibabel.MGHImage(STACK.T.astype(dtype), AFFINE).to_bytes())
        data[2] = 1  # FreeSurfer's mark of a label
        data += struct.pack(">iq", 3, 8) + b"mri_ca\0\0"  # the command that made it
        if path.suffix == ".mgz":
            data = gzip.compress(data)
        path.write_bytes(data)

    return write


def nrrd_file(dtype="uint8", **header):
    """A writer of a header with these fields. It is placed by ``AFFINE``, unless it is given spacings."""
    if "spacings" not in header:
        header["space"] = "right-anterior-superior"
        header["space directions"] = AFFINE[:3, :3].T
        header["space origin"] = AFFINE[:3, 3]
    return lambda path: nrrd.write(str(path), STACK.T.astype(dtype), dict(header))


def big_endian_mhd(path):
    fields = "NDims = 3\r\nDimSize = 30 21 5\r\nElementSize = 1 2 3\r\nPosition = 4 5 6\r\n"
    fields += "ElementByteOrderMSB = True\r\nHeaderSize = -1\r\n"
    path.write_bytes(f"{fields}ElementType = MET_SHORT\r\nElementDataFile = {path.stem}.bin\r\n".encode())
    path.with_suffix(".bin").write_bytes(b"skipped" + STACK.astype(">i2").tobytes())


def archive(save):
    return lambda path: save(path, image=STACK / 7, label=STACK, spacing=[1, 2, 3])


def hdf5(dtype="uint8", **options):
    def write(path):
        with h5py.File(path, "w") as file:
            file["raw"] = STACK / 7
            file.attrs["unit"] = "µm"
            label = file.create_dataset("masks/label", data=STACK.astype(dtype), **options)
            label.attrs["spacing"] = [1, 2, 3]

    return write


SERIES = np.stack([STACK.T] * 2, axis=-1)
WIDE = MASK.astype(np.uint16)
IMAGEJ = {"imagej": True, "resolution": (5, 5), "metadata": {"axes": "ZYX", "spacing": 1.5, "unit": "um"}}
OME = {"ome": True, "metadata": {"axes": "ZYX", "PhysicalSizeZ": 1.5, "Name": "kidney"}}
OME_WORDS = 'PhysicalSizeZ="1.5"', 'Name="kidney"', 'SizeZ="5"', "<Image "
TILES = {"tiled": True, "blockxsize": 64, "blockysize": 32}

VARIANTS = {
    "grey.png": Variant(picture(), by_opencv, MASK, checksum=True),
    "deep.png": Variant(picture(WIDE), by_opencv, MASK, checksum=True),
    "channels.png": Variant(picture(GREYS), by_opencv, GREYS, checksum=True),
    "one_bit.png": Variant(picture(MASK == 4), by_pillow, MASK // 4, checksum=True),
    "palette.png": Variant(
        picture(palette=PALETTE, transparency=bytes([0, 255, 9, 8, 7])), by_pillow, MASK, checksum=True
    ),
    "text.png": Variant(png_with_text, by_pillow, MASK, checksum=True),
    "transparent.png": Variant(picture(transparency=4), by_gdal, MASK, checksum=True),
    "spaced.png": Variant(itk(MASK), by_itk, MASK, checksum=True),
    "world.png": Variant(picture(beside={".pgw": WORLD}), by_gdal, MASK, checksum=True),
    "aux_xml.png": Variant(raster(driver="PNG", crs=ALBERS), by_gdal, MASK, checksum=True),
    "grey.bmp": Variant(picture(dpi=(300, 300)), by_pillow, MASK),
    "palette.bmp": Variant(picture(palette=PALETTE), by_pillow, MASK),
    "channels.bmp": Variant(picture(GREYS), by_opencv, GREYS),
    "world.bmp": Variant(picture(palette=PALETTE, beside={".wld": WORLD}), by_gdal, MASK),
    "palette.gif": Variant(picture(palette=PALETTE, optimize=False, transparency=4, comment=b"hi"), by_pillow, MASK),
    "plain.tif": Variant(picture(), by_opencv, MASK),
    "tags.tif": Variant(
        picture(compression="tiff_lzw", tiffinfo={ARTIST_TAG: "someone", PRIVATE_TAG: "own"}), by_pillow, MASK
    ),
    "palette_lzw.tif": Variant(picture(palette=PALETTE, compression="tiff_lzw"), by_pillow, MASK),
    "packbits.tif": Variant(picture(compression="packbits"), by_pillow, MASK),
    "fax.tif": Variant(picture(MASK == 4, compression="group4"), by_pillow, MASK // 4),
    "white_is_zero.tif": Variant(tiff(MASK != 4, photometric="miniswhite"), by_pillow, MASK // 4),
    "palette.tif": Variant(picture(palette=PALETTE, compression="tiff_adobe_deflate"), by_pillow, MASK, checksum=True),
    "spaced.tif": Variant(itk(MASK, compressed=False), by_itk, MASK),
    "WORLD.TIF": Variant(picture(beside={".TFW": WORLD}), by_gdal, MASK),
    "big_endian.tif": Variant(
        tiff(WIDE, byteorder=">", compression="zlib", predictor=True), by_opencv, MASK, checksum=True
    ),
    "stack.tif": Variant(tiff(STACK, compression="zlib"), by_itk, STACK, checksum=True),
    "int64.tif": Variant(tiff(MASK.astype(np.int64)), by_gdal, MASK),
    "appended.tif": Variant(page_by_page, by_itk, STACK),
    "imagej.tif": Variant(tiff(STACK, **IMAGEJ), pages_by_pillow("spacing=1.5", "slices=5", "unit=um"), STACK),
    "stack.ome.tif": Variant(tiff(STACK, compression="zlib", **OME), pages_by_pillow(*OME_WORDS), STACK, checksum=True),
    "geo.tif": Variant(raster(), by_gdal, MASK),
    "geo_described.tif": Variant(raster(crs=ALBERS, then=described, compress="deflate"), by_gdal, MASK, checksum=True),
    "geo_rotated.tif": Variant(raster(transform=rasterio.Affine(1, 2, 3, 4, -5, 6), crs=None), by_gdal, MASK),
    "geo_points.tif": Variant(raster(transform=None, then=control_points), by_gdal, MASK),
    "geo_bands.tif": Variant(
        raster(GREYS, interleave="band", compress="deflate", **TILES), by_gdal, GREYS, checksum=True
    ),
    "geo_big_endian.tif": Variant(raster(WIDE, endianness="big", bigtiff="yes", compress="zstd"), by_gdal, MASK),
    "geo_lzw.tif": Variant(raster(WIDE, endianness="big", compress="lzw", predictor=2, **TILES), by_gdal, MASK),
    "geo_float.tif": Variant(raster(MASK.astype("float32"), compress="lerc"), by_gdal, MASK),
    "geo_no_data.tif": Variant(raster(nodata=4, sparse_ok=True, **TILES), by_gdal, MASK),
    "geo_overviews.tif": Variant(raster(then=lambda file: file.build_overviews([2, 8, 32])), by_gdal, MASK),
    "geo_cog.tif": Variant(raster(driver="COG", blocksize=128, compress="deflate"), by_gdal, MASK, checksum=True),
    "plain.nii": Variant(nifti(), by_itk, STACK.T),
    "plain.nii.gz": Variant(nifti(), by_itk, STACK.T, checksum=True),
    "big_endian.nii": Variant(nifti(STACK.T.astype("int16"), endianness=">"), by_itk, STACK.T),
    "float.nii.gz": Variant(nifti(STACK.T.astype("float32")), by_itk, STACK.T, checksum=True),
    "microns.nii": Variant(nifti(unit="micron"), by_itk, STACK.T),
    "series.nii.gz": Variant(nifti(SERIES), by_itk, SERIES, checksum=True),
    "itk.nii.gz": Variant(itk(), by_itk, STACK.T, checksum=True),
    "pair.hdr": Variant(nifti(kind=nibabel.Nifti1Pair), by_itk, STACK.T),
    "bytes.mgz": Variant(mgh("uint8"), mgh_by_hand, STACK.T, checksum=True),
    "wide.mgh": Variant(mgh("int32"), mgh_by_hand, STACK.T),
    "itk.nrrd": Variant(itk(), by_itk, STACK.T, checksum=True),
    "plane.nrrd": Variant(itk(MASK, compressed=False), by_itk, MASK.T),
    "big_endian.nrrd": Variant(nrrd_file(">i2", encoding="raw"), by_itk, STACK.T),
    "text.nrrd": Variant(nrrd_file(encoding="ascii"), by_itk, STACK.T),
    "spacings.nrrd": Variant(nrrd_file(spacings=[0.5, 2, 3]), by_itk, STACK.T, checksum=True),
    "axis_mins.nrrd": Variant(
        nrrd_file(spacings=[1, 2, 3], **{"axis mins": [10, 20, 30]}), by_itk, STACK.T, checksum=True
    ),
    "detached.nhdr": Variant(itk(), by_itk, STACK.T),
    "compressed.mha": Variant(itk(), by_itk, STACK, checksum=True),
    "raw.mha": Variant(itk(STACK.astype("int16"), compressed=False), by_itk, STACK),
    "plane.mha": Variant(itk(MASK), by_itk, MASK, checksum=True),
    "detached.mhd": Variant(itk(), by_itk, STACK),
    "big_endian.mhd": Variant(big_endian_mhd, by_itk, STACK),
    "plain.npy": Variant(lambda path: np.save(path, STACK), by_numpy, STACK),
    "fortran.npy": Variant(lambda path: np.save(path, np.asfortranarray(STACK, ">i4")), by_numpy, STACK),
    "channels.npy": Variant(lambda path: np.save(path, GREYS), by_numpy, GREYS),
    "fortran_channels.npy": Variant(lambda path: np.save(path, np.asfortranarray(GREYS)), by_numpy, GREYS),
    "stored.npz": Variant(archive(np.savez), by_numpy, STACK, checksum=True),
    "compressed.npz": Variant(archive(np.savez_compressed), by_numpy, STACK, checksum=True),
    "plain.h5": Variant(hdf5(), by_h5py, STACK),
    "chunks.hdf5": Variant(hdf5(">f4", chunks=(2, 8, 8), compression="gzip"), by_h5py, STACK, checksum=True),
}
