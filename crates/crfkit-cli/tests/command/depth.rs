//! The commands for depth.

use std::fs;
use std::path::Path;
use std::process::Command;

use crfkit::depth::render_scene;
use crfkit::formats::{Orientation, read_depth, read_photo, write_depth, write_photo};
use crfkit::ndarray::{Array2, Array3, s};
use serde_json::Value;

use crate::Place;

const QUICK: &str = "--features texture --grid 12,16 --smoothing 1 --learner max-margin";

impl Place {
    /// With some rooms in `pairs`.
    fn new() -> Self {
        let place = Self::empty();
        fs::create_dir(place.path("pairs")).unwrap();
        for seed in 0..8 {
            let pair = render_scene(seed, [48, 64]);
            write_photo(place.path(&format!("pairs/{seed}.jpg")), pair.photo.view()).unwrap();
            write_depth(place.path(&format!("pairs/{seed}.png")), pair.depth.view(), Some(1000.0)).unwrap();
        }
        place
    }

    fn with_model() -> Self {
        let place = Self::new();
        place.json(&format!("depth train pairs -o m.crf {QUICK}"));
        place
    }

    fn truncate(&self, name: &str) {
        let bytes = fs::read(self.path(name)).unwrap();
        fs::write(self.path(name), &bytes[..bytes.len() / 2]).unwrap();
    }
}

#[track_caller]
fn number(json: &Value) -> f64 {
    json.as_f64().unwrap()
}

#[test]
fn the_demo_learns_and_draws() {
    let place = Place::new();
    let scores = place.json("demo -o demo");
    assert!(number(&scores["rel"]) < 0.1 && number(&scores["refine"]["rel"]) < 0.02, "{scores}");
    for name in ["demo/prediction-5.png", "demo/refine.png"] {
        assert!(read_photo(place.path(name), Orientation::Exif).unwrap().dim().1 >= 3 * 256);
    }
    assert_eq!(place.json("depth eval demo/model.crf demo/test")["images"], 6);
}

#[test]
fn train_eval_and_inspect_agree_and_do_not_depend_on_threads() {
    let place = Place::with_model();
    let trained = place.json(&format!("depth train pairs -o one.crf --threads 1 {QUICK}"));
    assert!(fs::read(place.path("m.crf")).unwrap() == fs::read(place.path("one.crf")).unwrap());
    assert!(number(&trained["gap"]) <= 1e-4 && trained["depth_scale"] == 1000.0);
    let inspected = place.json("inspect m.crf");
    assert_eq!((&inspected["task"], &inspected["settings"]), (&"depth".into(), &trained["settings"]));

    let scores = place.json("depth eval m.crf pairs --depth-scale 1000 --crop 4,44,2,62");
    assert_eq!((number(&scores["images"]), number(&scores["pixels"])), (8.0, 8.0 * 40.0 * 60.0));
    assert!(number(&scores["rel"]) < 0.15 && number(&scores["delta1"]) > 0.8, "{scores}");
    assert_ne!(place.json("depth eval m.crf pairs --crop 4,44,2,62 --no-inference")["rel"], scores["rel"]);
}

#[test]
fn predict_writes_the_same_depth_in_every_format() {
    let place = Place::with_model();
    place.json("depth predict m.crf pairs/0.jpg pairs/1.jpg -o out/new");
    let expected = read_depth(place.path("out/new/1.npy"), None).unwrap();
    assert_eq!(expected.dim(), (48, 64));
    assert_eq!(
        read_photo(place.path("out/new/1.preview.png"), Orientation::Exif).unwrap().dim(),
        (48, 64, 3)
    );
    for format in ["npz", "png", "pfm", "tiff", "exr"] {
        place.json(&format!("depth predict m.crf pairs/1.jpg -o out --format {format} --depth-scale 5000"));
        let depth = read_depth(place.path(&format!("out/1.{format}")), Some(5000.0)).unwrap();
        assert!((depth - &expected).iter().all(|error| error.abs() < 1.1e-4), "{format}");
    }
    place.json("depth predict m.crf pairs/1.jpg -o out --format ply --intrinsics 50,50,32,24");
    assert!(
        String::from_utf8_lossy(&fs::read(place.path("out/1.ply")).unwrap()).contains("element vertex 3072")
    );
}

#[test]
fn predict_follows_exif_unless_told_not_to() {
    let place = Place::with_model();
    let photo = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crfkit-formats/tests/fixtures/turned.jpg");
    fs::copy(photo, place.path("turned.jpg")).unwrap();
    let [upright, stored] = ["", "--ignore-exif"].map(|option| {
        place.json(&format!("depth predict m.crf turned.jpg -o out {option}"));
        read_depth(place.path("out/turned.npy"), None).unwrap().dim()
    });
    assert!(upright != stored && upright == (stored.1, stored.0));
}

#[test]
fn no_output_replaces_an_input_or_another_output() {
    let place = Place::with_model();
    write_photo(place.path("0.png"), Array3::zeros((4, 4, 3)).view()).unwrap();
    place.refuses("depth predict m.crf 0.png pairs/0.jpg -o out", 1, &["0.png", "pairs/0.jpg", "both"]);
    place.refuses("depth predict m.crf 0.png -o . --format png", 1, &["replace an input"]);
    place.refuses("depth predict m.crf pairs/0.jpg -o pairs --format png", 1, &["pairs/0.png", "its truth"]);
    place.refuses("depth refine pairs/0.png -o ./pairs/0.png", 1, &["replace an input"]);
}

#[test]
fn refine_fills_holes_and_refuses_what_a_png_cannot_hold() {
    let (place, truth) = (Place::new(), render_scene(0, [48, 64]).depth);
    let mut measured = truth.clone();
    measured.slice_mut(s![..;2, ..;3]).fill(0.0);
    write_depth(place.path("holes.pfm"), measured.view(), None).unwrap();
    write_depth(place.path("trust.npy"), Array2::ones((48, 64)).view(), None).unwrap();
    place.json(
        "depth refine holes.pfm --guide pairs/0.jpg --confidence trust.npy -o clean.png --preview p.png",
    );
    let clean = read_depth(place.path("clean.png"), Some(1000.0)).unwrap();
    assert!(((clean - &truth) / &truth).abs().mean().unwrap() < 0.01);
    place.refuses("depth refine holes.pfm -o far.png --depth-scale 60000", 1, &["far.png", "scale"]);
}

#[test]
fn a_pfm_written_from_the_top_down_is_read_on_request() {
    let place = Place::with_model();
    let expected = place.json("depth eval m.crf pairs")["rel"].clone();
    let depth = read_depth(place.path("pairs/0.png"), Some(1000.0)).unwrap();
    write_depth(place.path("pairs/0.pfm"), depth.slice(s![..;-1, ..]), None).unwrap();
    fs::remove_file(place.path("pairs/0.png")).unwrap();
    assert_eq!(place.json("depth eval m.crf pairs --pfm-top-down")["rel"], expected);
    place.json("depth refine pairs/0.pfm -o 0.npy --pfm-top-down");
    assert!((read_depth(place.path("0.npy"), None).unwrap() - depth).abs().mean().unwrap() < 0.02);
}

#[test]
fn experiments_write_one_page_in_which_names_stay_text() {
    let place = Place::new();
    let name = if cfg!(windows) { "a&b" } else { "a&b<script>" };
    fs::rename(place.path("pairs"), place.path(name)).unwrap();
    let results = place.json(&format!("depth experiments {name} {name} -o page.html --epochs 1 {QUICK}"));
    assert_eq!(results["table"].as_array().unwrap().len(), 8);
    let page = fs::read_to_string(place.path("page.html")).unwrap();
    assert!(page.contains("a&amp;b") && !page.contains("<script>") && !page.contains(">NaN"));
}

#[test]
fn bad_input_names_the_file_and_writes_nothing() {
    let place = Place::with_model();
    let train = format!("depth train pairs -o new.crf {QUICK}");
    place.refuses("depth train absent -o new.crf", 1, &["absent"]);
    place.refuses("depth train pairs -o absent/new.crf", 1, &["absent"]);
    place.refuses(&format!("{train} --crop 0,49,0,64"), 1, &["pairs/", "crop"]);
    place.refuses("depth train pairs -o new.crf --backbone absent", 1, &["absent", "hf download"]);
    place.refuses("depth predict m.crf absent.jpg -o out", 1, &["absent.jpg"]);
    place.truncate("pairs/5.jpg");
    place.refuses(&train, 1, &["5.jpg"]);
    fs::remove_file(place.path("pairs/5.jpg")).unwrap();
    place.refuses(&train, 1, &["5.png"]);
    place.truncate("m.crf");
    place.refuses("depth predict m.crf pairs/0.jpg -o out", 1, &["m.crf", "truncated"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_the_job_and_leaves_no_model() {
    let place = Place::new();
    let mut child = place.command("demo -o demo").stderr(std::process::Stdio::null()).spawn().unwrap();
    // The handler is in place by the time anything is written.
    while !place.path("demo/train").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(!place.path("demo/model.crf").exists());
}

#[test]
fn make3d_runs_from_its_own_folders_under_both_criteria() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/depth/make3d");
    if !source.exists() {
        return eprintln!("skipped: there is no {}", source.display());
    }
    let place = Place::new();
    for (photos, grids, name) in [
        ("Train400Img", "Train400Depth", "op10-p-313t000"),
        ("Train400Img", "Train400Depth", "op31-p-220t000"),
        ("Test134", "Gridlaserdata", "op36-p-077t000"),
    ] {
        for (folder, file) in
            [(photos, format!("img-{name}.jpg")), (grids, format!("depth_sph_corr-{name}.mat"))]
        {
            fs::create_dir_all(place.path("Make3D").join(folder)).unwrap();
            fs::copy(source.join(&file), place.path("Make3D").join(folder).join(&file)).unwrap();
        }
    }
    let scores = place.json("depth make3d Make3D -o m.crf --max-cuts 1");
    assert_eq!((number(&scores["c2"]["pixels"]), number(&scores["protocol"]["cap"])), (55.0 * 305.0, 80.0));
    assert!(number(&scores["c1"]["pixels"]) < 55.0 * 305.0);
    assert_eq!(place.json("depth eval m.crf Make3D")["c1"], scores["c1"]);
    assert_eq!(place.json("inspect m.crf")["images"], 2);

    place.truncate("Make3D/Gridlaserdata/depth_sph_corr-op36-p-077t000.mat");
    place.refuses("depth eval m.crf Make3D", 1, &["depth_sph_corr-op36-p-077t000.mat"]);
}
