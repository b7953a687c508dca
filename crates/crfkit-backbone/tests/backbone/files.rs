//! Opening good and bad model folders.

use std::fs;
use std::path::Path;

use crfkit_backbone::{Backbone, Error};
use ndarray::ArrayD;
use serde_json::json;

use crate::folder::Folder;

#[track_caller]
fn assert_refused(folder: &Folder, file: &Path, cause: &str) {
    let message = folder.open().unwrap_err().to_string();
    assert!(message.starts_with(&format!("{}: ", file.display())) && message.contains(cause), "{message}");
}

#[test]
fn reports_its_sizes_and_can_be_shared() {
    fn shared<T: Send + Sync>(value: T) -> T {
        value
    }
    let backbone = shared(Folder::new(0).open().unwrap());
    assert_eq!((backbone.width(), backbone.num_layers(), backbone.patch_size()), (16, 3, 14));
}

#[test]
fn the_fingerprint_follows_the_weights_in_use() {
    let fingerprint = |folder: &Folder| folder.open().unwrap().fingerprint().to_owned();
    let folder = Folder::new(0);
    let original = fingerprint(&folder);
    assert_eq!(original, fingerprint(&Folder::new(0)));
    assert_ne!(original, fingerprint(&Folder::new(1)));
    folder.edit(|tensors| drop(tensors.insert("embeddings.mask_token".into(), ArrayD::zeros(vec![1, 16]))));
    assert_eq!(original, fingerprint(&folder));
    folder.edit(|tensors| tensors.get_mut("encoder.layer.1.mlp.fc1.weight").unwrap()[[3, 4]] += 1e-6);
    assert_ne!(original, fingerprint(&folder));
}

/// Saved models record the fingerprint, so changing how it is computed would orphan them.
#[test]
fn the_fingerprint_is_stable() {
    let folder = Folder::new(0);
    folder.edit(|tensors| tensors.values_mut().zip(0u8..).for_each(|(tensor, i)| tensor.fill(i.into())));
    assert_eq!(folder.open().unwrap().fingerprint(), "d850ddfa7f1cc3ec");
}

#[test]
fn missing_files_say_how_to_get_the_model() {
    let folder = Folder::new(0);
    let root = folder.0.path();
    let command = format!("hf download facebook/dinov2-small --local-dir {}", root.display());
    for file in [folder.weights_path(), folder.config_path()] {
        fs::remove_file(&file).unwrap();
        assert_refused(&folder, &file, &command);
    }
    fs::remove_dir(root).unwrap();
    assert_refused(&folder, root, &command);
    assert!(matches!(folder.open(), Err(Error::Missing { .. })));
}

#[test]
fn a_file_is_not_a_folder() {
    let error = Backbone::open(Folder::new(0).weights_path()).unwrap_err();
    assert!(error.to_string().contains("not a folder"), "{error}");
}

#[test]
fn refuses_bad_configurations() {
    for (key, value, cause) in [
        ("model_type", json!("vit"), "model_type is \"vit\""),
        ("model_type", json!("dinov2_with_registers"), "registers is not supported"),
        ("num_register_tokens", json!(4), "registers is not supported"),
        ("use_swiglu_ffn", json!(true), "SwiGLU"),
        ("hidden_act", json!("relu"), "hidden_act"),
        ("num_channels", json!(1), "num_channels"),
        ("hidden_size", json!(u64::MAX), "hidden_size"),
        ("hidden_size", json!(-16), "not a model configuration"),
        ("num_hidden_layers", json!(1_000_000_000), "num_hidden_layers"),
        ("num_attention_heads", json!(0), "num_attention_heads"),
        ("num_attention_heads", json!(3), "not a multiple"),
        ("patch_size", json!(0), "patch_size"),
        ("image_size", json!(13), "image_size"),
        ("mlp_ratio", json!(-1), "mlp_ratio"),
        ("mlp_ratio", json!(1e300), "mlp_ratio"),
        ("layer_norm_eps", json!(0), "layer_norm_eps"),
    ] {
        let folder = Folder::new(0);
        folder.set(key, value);
        assert_refused(&folder, &folder.config_path(), cause);
    }
    for (text, cause) in [("", "not a model configuration"), ("[1]", "model_type"), ("{}", "model_type")] {
        let folder = Folder::new(0);
        fs::write(folder.config_path(), text).unwrap();
        assert_refused(&folder, &folder.config_path(), cause);
    }
}

#[test]
fn refuses_weights_of_another_model() {
    for (key, value, cause) in [
        ("hidden_size", 32, "has shape [1, 1, 16], not [1, 1, 32]"),
        ("image_size", 518, "position_embeddings has shape"),
        ("num_hidden_layers", 4, "is missing"),
        ("num_hidden_layers", 2, "is not part of the model"),
    ] {
        let folder = Folder::new(0);
        folder.set(key, value.into());
        assert_refused(&folder, &folder.weights_path(), cause);
    }
}

#[test]
fn refuses_damaged_weights() {
    let folder = Folder::new(0);
    let path = folder.weights_path();
    let mut bytes = fs::read(&path).unwrap();
    folder.edit(|tensors| tensors.get_mut("layernorm.bias").unwrap()[[0]] = f32::NAN);
    assert_refused(&folder, &path, "layernorm.bias holds values that are not finite");
    for len in [0, 7, 100, bytes.len() / 2, bytes.len() - 1] {
        fs::write(&path, &bytes[..len]).unwrap();
        assert_refused(&folder, &path, "truncated");
    }
    let dtype = bytes.windows(3).position(|text| text == b"F32").unwrap();
    bytes[dtype] = b'I';
    fs::write(&path, bytes).unwrap();
    assert_refused(&folder, &path, "only F32");
}
