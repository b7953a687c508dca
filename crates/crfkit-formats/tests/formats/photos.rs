use std::fs;

use crfkit_formats::{Orientation, encode_png, read_photo, write_photo};
use ndarray::{Array3, arr3, array, s};

use crate::{assert_invalid, fixture, scratch};

const RED: [u8; 3] = [255, 0, 0];
const BLUE: [u8; 3] = [0, 0, 255];

fn read(name: &str) -> Array3<u8> {
    read_photo(fixture(name), Orientation::Exif).unwrap()
}

#[track_caller]
fn assert_colour(photo: &Array3<u8>, row: usize, column: usize, colour: [u8; 3]) {
    let pixel = photo.slice(s![row, column, ..]);
    assert!(pixel.iter().zip(colour).all(|(found, expected)| found.abs_diff(expected) <= 3), "{pixel}");
}

#[test]
fn exif_orientation_is_applied_unless_ignored() {
    for name in ["turned.jpg", "turned.png"] {
        let turned = read(name);
        assert_eq!(turned.dim(), (32, 16, 3));
        assert!(turned.is_standard_layout());
        assert_colour(&turned, 0, 15, RED);
        assert_colour(&turned, 31, 0, BLUE);

        let stored = read_photo(fixture(name), Orientation::Stored).unwrap();
        assert_eq!(stored.dim(), (16, 32, 3));
        assert_colour(&stored, 15, 0, RED);
    }
}

#[test]
fn every_colour_type_becomes_rgb() {
    assert_eq!(read("grey.png"), arr3(&[[[0; 3], [128; 3], [255; 3]]]));
    assert_eq!(read("alpha.png"), array![[[10, 20, 30]]]);
    assert_eq!(read("palette.png"), arr3(&[[RED, BLUE]]));
    assert_colour(&read("counts.png"), 1, 2, [117; 3]);
    assert_colour(&read("grey.jpg"), 0, 0, [76; 3]);
    for name in ["cmyk.jpg", "progressive.jpg"] {
        assert_colour(&read(name), 0, 0, RED);
        assert_colour(&read(name), 15, 31, BLUE);
    }
}

#[test]
fn jpeg_padding_and_trailers_are_harmless_but_missing_pixels_are_not() {
    let folder = scratch();
    let path = folder.path().join("photo.jpg");
    let bytes = fs::read(fixture("turned.jpg")).unwrap();
    let tables = bytes.windows(2).position(|marker| marker == [0xff, 0xdb]).unwrap();
    fs::write(&path, [&bytes[..tables], &[0; 9], &bytes[tables..], b"a phone's video"].concat()).unwrap();
    assert_eq!(read_photo(&path, Orientation::Exif).unwrap(), read("turned.jpg"));

    for end_marker in [&[][..], &[0xff, 0xd9]] {
        fs::write(&path, [&bytes[..bytes.len() - 12], end_marker].concat()).unwrap();
        assert_invalid(read_photo(&path, Orientation::Exif), &["photo.jpg", "cut short"]);
    }
}

#[test]
fn photos_are_written_by_extension() {
    let folder = scratch();
    let photo = Array3::from_shape_fn((3, 24, 16), |(k, x, y)| (60 * k + x + y) as u8).reversed_axes();
    let [png, jpeg, bmp] = ["a.png", "a.JPEG", "a.bmp"].map(|name| folder.path().join(name));
    write_photo(&png, photo.view()).unwrap();
    assert_eq!(read_photo(&png, Orientation::Exif).unwrap(), photo);
    assert_eq!(fs::read(&png).unwrap(), encode_png(photo.view()));
    write_photo(&jpeg, photo.view()).unwrap();
    assert_eq!(fs::read(&jpeg).unwrap()[..2], [0xff, 0xd8]);
    assert_colour(&read_photo(&jpeg, Orientation::Exif).unwrap(), 10, 20, [30, 90, 150]);

    assert_invalid(write_photo(&bmp, photo.view()), &[".png"]);
    assert_invalid(write_photo(&png, Array3::zeros((2, 2, 4)).view()), &["[2, 2, 4]"]);
    assert_invalid(read_photo(fixture("counts.tif"), Orientation::Exif), &["not a JPEG or PNG"]);
}
