//! Saving, loading, damage, and the files of earlier releases.

use std::path::{Path, PathBuf};

use crfkit::classify::Classifier;
use crfkit::denoise::{Denoiser, Estimate};
use crfkit::depth::{DepthModel, Features, Protocol};
use crfkit::formats::{Orientation, TokenFile, read_depth, read_mask, read_photo};
use crfkit::learn::{Input, Learner};
use crfkit::parse::Parser;
use crfkit::segment::Segmenter;
use crfkit::structured::{self, BoxModel, Crf, Learned};
use crfkit::tag::{Decoding, Tagger};
use crfkit::{GridWeights, LaplacianCrf, ModelFile, Saved, Silent, Smoothness, inspect};
use ndarray::array;

use crate::assert_refused;
use crate::depth::{quick, rooms};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1").join(name)
}

#[test]
fn a_saved_model_comes_back_equal() {
    let folder = tempfile::tempdir().unwrap();
    for (features, learner) in [(Features::Texture, Learner::MaxMargin), (Features::Learned, Learner::Direct)]
    {
        let path = folder.path().join(format!("{features}.crf"));
        let model =
            DepthModel::train(&rooms(0..2), &Protocol::default(), &quick(features, learner), None, &Silent)
                .unwrap();
        model.save(&path).unwrap();
        assert!(DepthModel::load(&path).unwrap() == model);
        assert_eq!(inspect(&path).unwrap()["settings"]["learner"], learner.name());
        assert_refused(model.save(folder.path().join("absent/model.crf")), &["absent"]);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn depth_models_of_format_1_predict_what_they_did() {
    let photo = read_photo(fixture("photo.png"), Orientation::Exif).unwrap();
    let backbone = crfkit::Backbone::open(fixture("backbone")).unwrap();
    for (name, backbone) in [("texture", None), ("learned", None), ("backbone", Some(&backbone))] {
        let model = DepthModel::load(fixture(&format!("{name}.crf"))).unwrap();
        let depth = model.predictor(backbone).unwrap().predict(photo.view(), None, &Silent).unwrap();
        let expected = read_depth(fixture(&format!("{name}.npy")), None).unwrap();
        assert!((depth / expected).iter().all(|ratio| (ratio - 1.0).abs() < 5e-3), "{name}");
    }
}

#[test]
fn a_crf_of_format_1_predicts_what_it_did() {
    let crf = LaplacianCrf::load(fixture("crf.crf")).unwrap();
    let smoothness = Smoothness::grid(&[5], GridWeights::Uniform(1.0)).unwrap();
    let input = Input::new(array![[1.0], [1.0], [9.0], [1.0], [1.0]], vec![smoothness]).unwrap();
    assert!(crf.predict(&[input], &Silent).unwrap()[0].iter().all(|label| (label - 2.0).abs() < 1e-2));
}

#[test]
fn discrete_models_of_format_1_predict_what_they_did() {
    let features = structured::Features::dense(array![[1.0, 0.0], [0.4, 0.5], [0.0, 1.0]].view()).unwrap();
    let (crf, inputs) =
        (Crf::load(fixture("chain.crf")).unwrap(), [structured::Input::chain(features).unwrap()]);
    let marginals = crf.marginals(&inputs, &Silent).unwrap().remove(0);
    let expected = read_depth(fixture("chain.npy"), None).unwrap();
    assert!(marginals.iter().zip(expected).all(|(found, wanted)| (found - f64::from(wanted)).abs() < 1e-6));
    assert_eq!(inspect(fixture("chain.crf")).unwrap()["notes"]["classes"][2], "c");

    let image =
        ndarray::Array3::from_shape_fn((4, 4, 1), |(y, x, _)| if y > 1 && x < 3 { 1.0 } else { -1.0 });
    let (boxes, model) =
        (Learned::load(fixture("boxes.crf")).unwrap(), BoxModel { features: 1, may_be_absent: false });
    assert_eq!(boxes.predict(&model, &[image], &Silent).unwrap(), [Some([2, 0, 4, 3])]);
}

#[test]
fn text_models_of_format_1_predict_what_they_did() {
    let file = TokenFile::read(fixture("trees.conllu"), None).unwrap();
    let (tagger, decoding) =
        (Tagger::load(fixture("tag.crf")).unwrap(), Decoding { marginals: true, ..Decoding::default() });
    let marginals = tagger.tag_file(&file, decoding, false, &Silent).unwrap().remove(0).marginals.unwrap();
    let expected = read_depth(fixture("tag.npy"), None).unwrap();
    assert!(marginals.iter().zip(expected).all(|(found, wanted)| (found - f64::from(wanted)).abs() < 1e-6));
    assert_eq!(Parser::load(fixture("parse.crf")).unwrap().evaluate(&file, &Silent).unwrap().las, 1.0);
    let classifier = Classifier::load(fixture("classify.crf")).unwrap();
    assert_eq!(classifier.evaluate(fixture("rows.csv"), &Silent).unwrap().accuracy, 1.0);
}

#[test]
fn image_models_of_format_1_predict_what_they_did() {
    let photo = read_photo(fixture("photo.png"), Orientation::Exif).unwrap();
    let mask = Segmenter::load(fixture("segment.crf")).unwrap().predict(photo.view(), None, &Silent).unwrap();
    let expected = read_mask(fixture("segment.png")).unwrap();
    assert!(200 * mask.iter().zip(&expected).filter(|(a, b)| a != b).count() < mask.len());
    let clean = Denoiser::load(fixture("denoise.crf"))
        .unwrap()
        .predict(photo.view(), Estimate::Mmse, &Silent)
        .unwrap();
    let expected = read_photo(fixture("denoise.png"), Orientation::Exif).unwrap();
    assert!(clean.iter().zip(expected).all(|(found, wanted)| found.abs_diff(wanted) <= 1));
}

#[test]
fn every_truncation_and_every_changed_byte_is_noticed() {
    let bytes = std::fs::read(fixture("crf.crf")).unwrap();
    let open = |bytes: &[u8]| ModelFile::from_bytes(bytes).and_then(|file| LaplacianCrf::from_file(&file));
    let original = open(&bytes).unwrap();
    for place in 0..bytes.len() {
        assert_refused(open(&bytes[..place]), &["truncated"]);
        for bit in 0..8 {
            let mut changed = bytes.clone();
            changed[place] ^= 1 << bit;
            assert!(open(&changed).ok().is_none_or(|model| model == original), "byte {place}, bit {bit}");
        }
    }
}

#[test]
fn other_files_tasks_and_formats_are_refused_by_name() {
    assert_refused(DepthModel::load(fixture("crf.crf")), &["crf.crf", "`laplacian-crf`, not `depth`"]);
    assert_refused(DepthModel::load(fixture("photo.png")), &["photo.png", "not a crfkit model"]);
    assert_refused(inspect(fixture("backbone/model.safetensors")), &["no crfkit header"]);
    let mut bytes = std::fs::read(fixture("crf.crf")).unwrap();
    let key = br#"format\":"#;
    let place = bytes.windows(key.len()).position(|window| window == key).unwrap();
    bytes[place + key.len()] = b'9';
    assert_refused(ModelFile::from_bytes(&bytes), &["format 9", "upgrade"]);
}
