//! Damaged files give an error or an answer, never a panic.

use std::fs;
use std::path::Path;

use crfkit_formats::{DepthSet, Orientation, ReadOptions, Result, read_photo, read_values, write_depth};

use crate::{assert_invalid, fixture, metres, scratch};

/// Reads a file as its name suggests, and prints the result for comparison.
fn read(path: &Path) -> Result<String> {
    Ok(if path.ends_with("nyu.mat") {
        format!("{:?}", DepthSet::open(path)?.read(0, &ReadOptions::default())?)
    } else if path.ends_with("turned.png") || path.extension().is_some_and(|extension| extension == "jpg") {
        format!("{:?}", read_photo(path, Orientation::Exif)?.into_raw_vec_and_offset())
    } else {
        format!("{:?}", read_values(path)?)
    })
}

/// Every position of a small file, and a few hundred spread over a larger one.
fn positions(bytes: &[u8]) -> impl Iterator<Item = usize> {
    (0..bytes.len()).step_by((bytes.len() / 400) | 1)
}

/// Some file systems flush to disk when a file is overwritten, which is slow.
fn replace(path: &Path, bytes: &[u8]) {
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
}

fn for_each_sample(check: impl Fn(&Path, &[u8])) {
    let folder = scratch();
    for extension in ["npy", "npz", "png", "pfm", "tiff", "exr", "pfm.gz"] {
        write_depth(folder.path().join(format!("own.{extension}")), metres().view(), Some(1000.0)).unwrap();
    }
    for name in [
        "turned.jpg",
        "turned.png",
        "progressive.jpg",
        "metres_named.npz",
        "metres.tiff",
        "counts.tif",
        "metres_z.exr",
        "metres_only.mat",
        "counts.mat",
        "packed_doubles.mat",
        "make3d.mat",
        "metres_v73.mat",
        "nyu.mat",
    ] {
        fs::copy(fixture(name), folder.path().join(name)).unwrap();
    }
    for entry in fs::read_dir(&folder).unwrap() {
        let path = entry.unwrap().path();
        check(&path, &fs::read(&path).unwrap());
    }
}

#[test]
fn a_truncated_file_is_an_error_unless_no_pixel_was_lost() {
    for_each_sample(|path, bytes| {
        let whole = read(path).unwrap();
        for length in positions(bytes) {
            replace(path, &bytes[..length]);
            match read(path) {
                Ok(found) => assert!(found == whole, "{path:?} cut to {length} of {} bytes", bytes.len()),
                error => assert_invalid(error, &[path.to_str().unwrap()]),
            }
        }
    });
}

#[test]
fn flipped_bytes_cause_no_panic() {
    for_each_sample(|path, bytes| {
        for position in positions(bytes) {
            for mask in [0x01, 0xff] {
                let mut damaged = bytes.to_vec();
                damaged[position] ^= mask;
                replace(path, &damaged);
                if let Err(error) = read(path) {
                    assert_eq!(error.io_kind(), None, "byte {position}: {error}");
                }
            }
        }
    });
}

#[test]
fn huge_sizes_are_refused_from_the_header() {
    let folder = scratch();
    let mut jpeg = fs::read(fixture("turned.jpg")).unwrap();
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].fill(0xf0);
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}\n";
    let npy = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    for (name, bytes) in [("a.jpg", jpeg), ("a.npy", npy), ("a.pfm", b"Pf\n16385 16384\n-1\n".to_vec())] {
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        assert_invalid(read(&path), &[name, "limit of 268435456"]);
    }
}
