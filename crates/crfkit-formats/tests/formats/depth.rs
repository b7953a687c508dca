use std::fs;

use crfkit_formats::{features_path, read_depth, read_features, read_values, write_depth};
use ndarray::{Array2, Array3, array};

use crate::{NAN, assert_invalid, fixture, metres, same, scratch};

#[test]
fn float_files_hold_metres_whatever_the_scale() {
    for name in [
        "metres_half.npy",
        "metres_big_fortran.npy",
        "metres_only.npz",
        "metres_named.npz",
        "metres.tiff",
        "metres_z.exr",
        "metres_rgb.exr",
        "metres_only.mat",
        "metres_named.mat",
        "metres_v73.mat",
    ] {
        for scale in [None, Some(1000.0)] {
            let depth = read_depth(fixture(name), scale).unwrap();
            assert!(same(&depth, &metres()), "{name}: {depth}");
        }
    }
}

#[test]
fn integer_files_need_a_scale() {
    for name in ["counts.png", "counts.npy", "counts.tif", "counts.mat"] {
        let depth = read_depth(fixture(name), Some(1000.0)).unwrap();
        assert!(same(&depth, &metres()), "{name}: {depth}");
        assert_invalid(read_depth(fixture(name), None), &[name, "--depth-scale", "1000", "5000", "256"]);
    }
    for scale in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_invalid(read_depth(fixture("counts.png"), Some(scale)), &["positive"]);
    }
}

#[test]
fn matlab_doubles_packed_as_integers_are_still_floats() {
    assert!(same(&read_depth(fixture("packed_doubles.mat"), Some(5.0)).unwrap(), &(metres() * 1000.0)));
}

#[test]
fn matlab_bookkeeping_is_not_a_variable() {
    let folder = scratch();
    let path = folder.path().join("nameless.mat");
    let mut bytes = fs::read(fixture("packed_doubles.mat")).unwrap();
    let name = bytes.windows(5).position(|element| element == b"\0\x01\0\x01d").unwrap();
    bytes[name..name + 8].copy_from_slice(&[0, 0, 0, 1, 0, 0, 0, 0]);
    fs::write(&path, bytes).unwrap();
    assert_invalid(read_depth(&path, None), &["arrays: none"]);
}

#[test]
fn make3d_grids_come_out_upright() {
    let mut expected = Array2::from_elem((55, 305), 10.0);
    (expected[[0, 0]], expected[[0, 304]]) = (80.0, 40.0);
    for name in ["make3d.mat", "make3d_transposed.mat", "make3d_rotated.mat"] {
        assert!(same(&read_depth(fixture(name), None).unwrap(), &expected), "{name}");
    }
}

#[test]
fn files_that_are_not_depth_are_refused() {
    for (name, cause) in [
        ("grey.png", "8-bit"),
        ("palette.png", "colour"),
        ("colour.tif", "colour"),
        ("colour.exr", "colour"),
        ("turned.jpg", "not a depth format"),
        ("complex.npy", "c8"),
        ("features.npy", "[2, 3, 4]"),
        ("ambiguous.npz", "near, far"),
        ("ambiguous.mat", "near [2, 3], far [2, 3]"),
        ("nyu.mat", "depths [2, 4, 5]"),
    ] {
        assert_invalid(read_depth(fixture(name), Some(1000.0)), &[name, cause]);
    }
}

#[test]
fn holes_become_nan_in_depth_but_not_in_values() {
    let folder = scratch();
    let path = folder.path().join("holes.npy");
    let stored = array![[0.0, -1.0, NAN, f32::INFINITY, f32::NEG_INFINITY, 2.0]];
    write_depth(&path, stored.view(), None).unwrap();
    assert!(same(&read_depth(&path, None).unwrap(), &array![[NAN, NAN, NAN, NAN, NAN, 2.0]]));
    assert!(same(&read_values(&path).unwrap(), &stored));
    assert_eq!(read_values(fixture("grey.png")).unwrap(), array![[0.0, 128.0, 255.0]]);
}

#[test]
fn every_format_survives_a_round_trip_from_any_layout() {
    let folder = scratch();
    for extension in ["npy", "npz", "png", "pfm", "tif", "TIFF", "exr", "npy.gz", "PNG.GZ"] {
        let path = folder.path().join(format!("depth.{extension}"));
        for depth in [metres(), metres().reversed_axes(), array![[65.535]]] {
            write_depth(&path, depth.view(), Some(1000.0)).unwrap();
            assert!(same(&read_depth(&path, Some(1000.0)).unwrap(), &depth), "{extension}");
        }
    }
}

#[test]
fn pfm_rows_run_from_the_bottom_up() {
    let folder = scratch();
    let path = folder.path().join("column.pfm");
    let little = [1.0, 2.0].map(f32::to_le_bytes).concat();
    let big = [1.0, 2.0].map(f32::to_be_bytes).concat();
    for (header, data) in
        [("Pf\n1 2\n-0.003922\n", &little), ("Pf\r\n1 2\r\n-1\r\n", &little), ("Pf 1\n2 4.0 ", &big)]
    {
        fs::write(&path, [header.as_bytes(), data].concat()).unwrap();
        assert_eq!(read_depth(&path, None).unwrap(), array![[2.0], [1.0]], "{header}");
    }
    write_depth(&path, array![[2.0], [1.0]].view(), None).unwrap();
    assert_eq!(fs::read(&path).unwrap(), [b"Pf\n1 2\n-1.0\n", &little[..]].concat());

    let starts_with_newlines = array![[f32::from_le_bytes(*b"\n\n\n@")]];
    write_depth(&path, starts_with_newlines.view(), None).unwrap();
    assert_eq!(read_depth(&path, None).unwrap(), starts_with_newlines);
}

#[test]
fn png_refuses_what_it_cannot_hold() {
    let folder = scratch();
    let path = folder.path().join("depth.png");
    let write = |depth: Array2<f32>, scale| write_depth(&path, depth.view(), scale);
    assert_invalid(write(array![[1.0, 80.0]], Some(1000.0)), &["row 0, column 1", "--depth-scale 819 "]);
    assert_invalid(
        write(array![[1.0], [0.0004]], Some(1000.0)),
        &["row 1, column 0", "--depth-scale 65535 "],
    );
    assert_invalid(write(array![[0.0001, 80.0]], Some(1000.0)), &["too wide a range"]);
    assert_invalid(write(metres(), None), &["--depth-scale"]);
    assert_invalid(write(Array2::zeros((0, 3)), Some(1000.0)), &["empty"]);
    assert_invalid(write_depth(folder.path().join("depth.jpg"), metres().view(), None), &[".npy"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    write(array![[1.0, 80.0, -3.0, NAN]], Some(819.0)).unwrap();
    assert_eq!(read_values(&path).unwrap(), array![[819.0, 65520.0, 0.0, 0.0]]);
}

#[test]
fn features_have_three_axes_and_are_finite() {
    let features = read_features(fixture("features.npy")).unwrap();
    assert!(features.is_standard_layout());
    assert_eq!(features, Array3::from_shape_fn((2, 3, 4), |(y, x, k)| (12 * y + 4 * x + k) as f32));
    assert_eq!(read_features(fixture("counts.npy")).unwrap().dim(), (2, 3, 1));

    let folder = scratch();
    let path = features_path(folder.path().join("a.b.JPG.gz"));
    assert_eq!(path, folder.path().join("a.b.features.npy"));
    write_depth(&path, metres().view(), None).unwrap();
    assert_invalid(read_features(&path), &["NaN at row 1, column 1"]);
}
