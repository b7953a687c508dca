use std::fs;

use crfkit_formats::{Intrinsics, colorize, depth_range, side_by_side, write_point_cloud};
use ndarray::{Array2, arr2, arr3, array, s};

use crate::{NAN, assert_invalid, scratch};

const YELLOW: [u8; 3] = [240, 249, 33];
const MAGENTA: [u8; 3] = [203, 70, 120];
const DARK_BLUE: [u8; 3] = [13, 8, 135];

#[test]
fn colours_follow_log_depth() {
    let picture = colorize(array![[0.1, 1.0, 10.01, 100.0, 900.0, NAN, 0.0]].view(), Some((1.0, 100.0)));
    assert_eq!(picture.slice(s![0, ..2, ..]), arr2(&[YELLOW, YELLOW]));
    assert!(
        picture.slice(s![0, 2, ..]).iter().zip(MAGENTA).all(|(found, middle)| found.abs_diff(middle) <= 2)
    );
    assert_eq!(picture.slice(s![0, 3.., ..]), arr2(&[DARK_BLUE, DARK_BLUE, [0; 3], [0; 3]]));
    assert_eq!(colorize(array![[7.0]].view(), None), arr3(&[[MAGENTA]]));
    assert_eq!(colorize(array![[NAN]].view(), None), arr3(&[[[0; 3]]]));
}

#[test]
fn the_default_range_ignores_outliers_and_holes() {
    let mut depth = Array2::from_shape_fn((1, 102), |(_, column)| column as f32);
    depth[[0, 101]] = 1e9;
    assert_eq!(depth_range(depth.view()), Some((3.0, 99.0)));
    assert_eq!(depth_range(array![[NAN, 0.0]].view()), None);
}

#[test]
fn shorter_pictures_are_padded() {
    let joined = side_by_side(&[arr3(&[[[1; 3]]]).view(), arr3(&[[[2; 3]], [[3; 3]]]).view()]);
    assert_eq!(joined, arr3(&[[[1; 3], [2; 3]], [[0; 3], [3; 3]]]));
}

#[test]
fn point_clouds_hold_the_measured_pixels() {
    let folder = scratch();
    let path = folder.path().join("cloud.ply");
    let depth = array![[2.0, NAN], [0.0, 4.0]];
    let photo = arr3(&[[[1, 2, 3], [0; 3]], [[0; 3], [4, 5, 6]]]);
    let camera = Intrinsics { fx: 2.0, fy: 4.0, cx: 0.5, cy: 0.0 };
    write_point_cloud(&path, depth.view(), Some(photo.view()), camera).unwrap();

    let mut expected = b"ply\nformat binary_little_endian 1.0\nelement vertex 2\n\
        property float x\nproperty float y\nproperty float z\n\
        property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n"
        .to_vec();
    for (point, colour) in [([-0.5, 0.0, 2.0], [1, 2, 3]), ([1.0, 1.0, 4.0], [4, 5, 6])] {
        expected.extend(point.map(f32::to_le_bytes).concat());
        expected.extend(colour);
    }
    assert_eq!(fs::read(&path).unwrap(), expected);

    write_point_cloud(&path, depth.view(), None, camera).unwrap();
    assert!(fs::read(&path).unwrap().ends_with(&DARK_BLUE));
    let cropped = Some(photo.slice(s![..1, .., ..]));
    assert_invalid(write_point_cloud(&path, depth.view(), cropped, camera), &["[1, 2, 3]", "[2, 2, 3]"]);
    assert_invalid(write_point_cloud(&path, depth.view(), None, Intrinsics { fx: 0.0, ..camera }), &["fx 0"]);
}
