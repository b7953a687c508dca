//! A temporary model folder that tests can read and alter.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crfkit_backbone::{Backbone, Result, write_random};
use ndarray::ArrayD;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;
use tempfile::TempDir;

pub type Tensors = BTreeMap<String, ArrayD<f32>>;

pub struct Folder(pub TempDir);

impl Folder {
    pub fn new(seed: u64) -> Self {
        let directory = TempDir::new().unwrap();
        write_random(&directory, seed).unwrap();
        Self(directory)
    }

    pub fn open(&self) -> Result<Backbone> {
        Backbone::open(&self.0)
    }

    pub fn config_path(&self) -> PathBuf {
        self.0.path().join("config.json")
    }

    pub fn weights_path(&self) -> PathBuf {
        self.0.path().join("model.safetensors")
    }

    pub fn set(&self, key: &str, value: Value) {
        let mut config: Value = serde_json::from_slice(&fs::read(self.config_path()).unwrap()).unwrap();
        config[key] = value;
        fs::write(self.config_path(), config.to_string()).unwrap();
    }

    pub fn tensors(&self) -> Tensors {
        let bytes = fs::read(self.weights_path()).unwrap();
        let array = |view: TensorView| {
            let values = view.data().as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect();
            ArrayD::from_shape_vec(view.shape(), values).unwrap()
        };
        let file = SafeTensors::deserialize(&bytes).unwrap();
        file.tensors().into_iter().map(|(name, view)| (name, array(view))).collect()
    }

    pub fn edit(&self, change: impl FnOnce(&mut Tensors)) {
        let mut tensors = self.tensors();
        change(&mut tensors);
        let bytes: Vec<Vec<u8>> =
            tensors.values().map(|t| t.iter().flat_map(|x| x.to_le_bytes()).collect()).collect();
        let views = tensors.iter().zip(&bytes).map(|((name, tensor), bytes)| {
            (name, TensorView::new(Dtype::F32, tensor.shape().to_vec(), bytes).unwrap())
        });
        fs::write(self.weights_path(), safetensors::serialize(views, None).unwrap()).unwrap();
    }
}
