use std::fs;
use std::io::ErrorKind;

use crfkit_formats::{
    DepthSet, Layout, Orientation, ReadOptions, Split, read_file, write_depth, write_file, write_photo,
};
use ndarray::{Array2, Array3, array};
use tempfile::TempDir;

use crate::{NAN, assert_invalid, fixture, same, scratch};

const OPTIONS: ReadOptions =
    ReadOptions { scale: Some(1000.0), orientation: Orientation::Exif, pfm_top_down: false };

/// A folder of photos and depth maps, all 3 wide and 2 high. The nth depth map is n metres deep.
fn folder_of(photos: &[&str], depths: &[&str]) -> TempDir {
    let folder = scratch();
    let path = |name: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    for name in photos {
        write_photo(path(name), Array3::zeros((2, 3, 3)).view()).unwrap();
    }
    for (name, metres) in depths.iter().zip(1_u8..) {
        if name.ends_with(".mat") {
            fs::copy(fixture("make3d.mat"), path(name)).unwrap();
        } else {
            write_depth(path(name), Array2::from_elem((2, 3), metres.into()).view(), OPTIONS.scale).unwrap();
        }
    }
    folder
}

/// Each pair's name and the depth of its first pixel.
fn contents(set: &DepthSet) -> Vec<(&str, f32)> {
    (0..set.len()).map(|index| (set.name(index), set.read(index, &OPTIONS).unwrap().depth[[0, 0]])).collect()
}

#[track_caller]
fn assert_layout(photos: &[&str], depths: &[&str], layout: Layout, expected: &[(&str, f32)]) {
    let folder = folder_of(photos, depths);
    for set in [DepthSet::open(&folder).unwrap(), DepthSet::open_split(&folder, Split::Test).unwrap()] {
        assert_eq!((set.layout(), &contents(&set)[..]), (layout, expected));
    }
}

#[test]
fn sets_can_be_shared_between_threads() {
    fn check<T: Send + Sync>() {}
    check::<DepthSet>();
}

#[test]
fn files_are_paired_by_name() {
    assert_layout(
        &["b.JPG", "a.1.png", "c_depth.jpeg"],
        &["b.png", "a.1.NPY.gz", "c_depth.png"],
        Layout::SameName,
        &[("a.1", 2.0), ("b", 1.0), ("c_depth", 3.0)],
    );
    assert_layout(
        &["1.png", "2.jpg"],
        &["2_depth.exr", "1_depth.png"],
        Layout::DepthSuffix,
        &[("1", 2.0), ("2", 1.0)],
    );
    assert_layout(&["rgb_05.jpg"], &["sync_depth_05.png"], Layout::NyuRaw, &[("rgb_05", 1.0)]);
    assert_layout(
        &["rgb/7.png", "rgb/8.jpg"],
        &["depth/8.pfm", "depth/7.png"],
        Layout::Folders,
        &[("7", 2.0), ("8", 1.0)],
    );
    assert_layout(
        &["image/sync_image_05_image_02.png"],
        &["groundtruth_depth/sync_groundtruth_depth_05_image_02.png"],
        Layout::KittiSelection,
        &[("sync_image_05_image_02", 1.0)],
    );
    assert_layout(&["img-x.jpg"], &["depth_sph_corr-x.mat"], Layout::Make3d, &[("img-x", 80.0)]);
}

#[test]
fn clutter_is_ignored_and_features_are_found() {
    let folder = folder_of(&["a.jpg", "b.jpg", ".hidden.jpg", "old/c.jpg"], &["a.png", "b.png"]);
    for name in ["._a.jpg", "Thumbs.db", "notes.txt"] {
        fs::write(folder.path().join(name), "clutter").unwrap();
    }
    fs::copy(fixture("features.npy"), folder.path().join("a.features.npy")).unwrap();
    let set = DepthSet::open(&folder).unwrap();
    assert_eq!(contents(&set), [("a", 1.0), ("b", 2.0)]);
    assert_eq!(set.photo_path(1), folder.path().join("b.jpg"));
    assert_eq!(set.read(0, &OPTIONS).unwrap().features.unwrap()[[1, 2, 3]], 23.0);
    assert_eq!(set.read(1, &OPTIONS).unwrap().features, None);

    write_depth(folder.path().join("b.features.npy"), Array2::ones((4, 4)).view(), None).unwrap();
    assert_invalid(set.read(1, &OPTIONS), &["b.features.npy", "aspect"]);
}

#[test]
fn incomplete_folders_name_the_files() {
    let open = |photos: &[&str], depths: &[&str]| DepthSet::open(folder_of(photos, depths));
    assert_invalid(
        open(&["a.jpg", "b.jpg"], &["a.png", "c.npy"]),
        &["no partner was found for b.jpg, c.npy;"],
    );
    assert_invalid(open(&["rgb/a.png"], &["depth/b.png"]), &["no partner", "a.png", "b.png"]);
    assert_invalid(open(&["a.jpg"], &["a.npy", "a_depth.png"]), &["a.npy, a_depth.png", "only one"]);
    assert_invalid(open(&["a.jpg", "a.jpeg"], &["a.npy"]), &["a.jpeg, a.jpg"]);
    assert_invalid(open(&[], &[]), &["no photos with depth maps"]);
    assert_invalid(open(&["rgb/.a.png"], &["depth/.a.png"]), &["empty"]);
    assert_invalid(open(&["train/a.jpg"], &["train/a.png"]), &["perhaps", "train"]);
    assert_invalid(DepthSet::open(fixture("turned.jpg")), &["folder"]);
    assert_invalid(DepthSet::open(fixture("make3d.mat")), &["folder"]);
    assert_eq!(DepthSet::open(fixture("absent")).unwrap_err().io_kind(), Some(ErrorKind::NotFound));
}

#[test]
fn a_depth_map_must_cover_its_photo() {
    let folder = scratch();
    fs::copy(fixture("turned.jpg"), folder.path().join("a.jpg")).unwrap();
    let read = |size, orientation| {
        write_depth(folder.path().join("a.npy"), Array2::ones(size).view(), None).unwrap();
        let pair = DepthSet::open(&folder)?.read(0, &ReadOptions { scale: None, orientation, ..OPTIONS });
        pair.map(|pair| (pair.photo.dim(), pair.depth.dim()))
    };
    assert_eq!(read((101, 50), Orientation::Exif).unwrap(), ((32, 16, 3), (101, 50)));
    assert_eq!(read((8, 16), Orientation::Stored).unwrap(), ((16, 32, 3), (8, 16)));
    assert_invalid(
        read((8, 16), Orientation::Exif),
        &["a.npy", "a.jpg", "EXIF orientation", "pass --ignore-exif"],
    );
    assert_invalid(read((32, 16), Orientation::Stored), &["leave out --ignore-exif"]);
    assert_invalid(read((103, 50), Orientation::Exif), &["50 wide and 103 high", "aspect"]);

    write_photo(folder.path().join("a.jpg"), Array3::zeros((200, 201, 3)).view()).unwrap();
    assert_invalid(read((201, 200), Orientation::Exif), &["--ignore-exif"]);
}

#[test]
fn tum_frames_pair_once_with_the_nearest_within_20_ms() {
    let folder = folder_of(
        &[
            "rgb/1305031102.100000.png",
            "rgb/1305031102.125000.png",
            "rgb/1305031102.200000.png",
            "rgb/1305031102.300000.png",
        ],
        &["depth/1305031102.115000.png", "depth/1305031102.180000.png", "depth/1305031102.320001.png"],
    );
    let set = DepthSet::open(&folder).unwrap();
    assert_eq!(contents(&set), [("1305031102.125000", 1.0), ("1305031102.200000", 2.0)]);
    assert_eq!((set.layout(), set.skipped()), (Layout::Tum, 2));
    assert_invalid(DepthSet::open(folder_of(&["rgb/1.0.png"], &["depth/2.0.png"])), &["20 ms"]);
}

#[test]
fn make3d_folders_find_each_other() {
    let folder = folder_of(
        &["Train400Img/img-a.jpg", "Test134/img-b.jpg"],
        &["Train400Depth/depth_sph_corr-a.mat", "Gridlaserdata/depth_sph_corr-b.mat"],
    );
    let root = folder.path();
    assert_eq!(contents(&DepthSet::open_split(root, Split::Train).unwrap()), [("img-a", 80.0)]);
    assert_eq!(contents(&DepthSet::open_split(root, Split::Test).unwrap()), [("img-b", 80.0)]);
    assert_eq!(contents(&DepthSet::open(root.join("Test134/")).unwrap()), [("img-b", 80.0)]);
    assert_invalid(DepthSet::open(root), &["Train400Img", "Test134"]);

    fs::remove_dir_all(root.join("Test134")).unwrap();
    assert_eq!(contents(&DepthSet::open(root).unwrap()), [("img-a", 80.0)]);
    assert_invalid(DepthSet::open_split(root, Split::Test), &["Test134"]);
}

#[test]
fn middlebury_disparity_becomes_metres() {
    let folder = folder_of(&["Room/im0.png", "Room/im1.png"], &[]);
    let scene = folder.path().join("Room");
    let disparity = array![[10.0, 0.0, f32::INFINITY], [40.0, 90.0, -20.0]];
    write_depth(scene.join("disp0.pfm"), disparity.view(), None).unwrap();
    assert_invalid(DepthSet::open(&folder), &["Room", "no calib.txt"]);

    let read = |root, calibration: &str| {
        fs::write(scene.join("calib.txt"), calibration).unwrap();
        let set = DepthSet::open(root)?;
        assert_eq!((set.layout(), set.len(), set.name(0)), (Layout::Middlebury, 1, "Room"));
        set.read(0, &OPTIONS).map(|pair| pair.depth)
    };
    let good = "\u{feff}cam0=[ 500 0 1; 0 500 1; 0 0 1]\r\n doffs = 10 \r\nbaseline=200\r\nwidth=3";
    for root in [folder.path(), &scene] {
        assert!(same(&read(root, good).unwrap(), &array![[5.0, 10.0, NAN], [2.0, 1.0, NAN]]));
    }
    assert_invalid(read(&scene, &good.replace("200", "200,5")), &["calib.txt", "line 3", "200,5"]);
    assert_invalid(read(&scene, &good.replace("doffs", "other")), &["doffs="]);
    assert_invalid(read(&scene, &good.replace("width=3", "width=12")), &["width of 12", "3 wide"]);
    assert_invalid(read(&scene, &format!("{good}\nbaseline=1")), &["lines 3 and 5"]);
}

#[test]
fn nyu_frames_are_upright_and_split() {
    let folder = scratch();
    let path = folder.path().join("nyu_depth_v2_labeled.mat");
    let gzipped = folder.path().join("copy.mat.gz");
    for path in [&path, &gzipped] {
        write_file(path, &read_file(fixture("nyu.mat")).unwrap()).unwrap();
        let set = DepthSet::open(path).unwrap();
        assert_eq!((set.layout(), set.len(), set.photo_path(4)), (Layout::NyuLabeled, 5, path.as_path()));
        let pair = set.read(3, &ReadOptions::default()).unwrap();
        assert!(pair.photo.is_standard_layout());
        assert_eq!(
            pair.photo,
            Array3::from_shape_fn((2, 4, 3), |(y, x, k)| (60 * y + 15 * x + 5 * k + 3) as u8)
        );
        assert!(same(&pair.depth, &array![[4.0, 9.0, 14.0, 19.0], [24.0, 29.0, 34.0, 39.0]]));
    }
    assert_eq!(DepthSet::open_split(&path, Split::Test).unwrap().len(), 5);

    fs::copy(fixture("splits.mat"), folder.path().join("splits.mat")).unwrap();
    let train = DepthSet::open_split(&path, Split::Train).unwrap();
    assert_eq!(contents(&train), [("0001", 1.0), ("0003", 3.0), ("0004", 4.0)]);
    assert_eq!(
        contents(&DepthSet::open_split(&folder, Split::Test).unwrap()),
        [("0002", 2.0), ("0005", 5.0)]
    );
    assert_invalid(DepthSet::open(fixture("metres_v73.mat")), &["no variable `images`"]);
}

#[test]
fn the_official_nyu_file_is_not_used_whole_as_one_half() {
    let folder = scratch();
    let path = folder.path().join("nyu.mat");
    fs::copy(fixture("nyu_1449.mat"), &path).unwrap();
    assert_eq!(DepthSet::open(&path).unwrap().len(), 1449);
    assert_invalid(DepthSet::open_split(&path, Split::Test), &["splits.mat"]);
}
