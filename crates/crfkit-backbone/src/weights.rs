//! Named tensors, from `model.safetensors`.

use std::collections::BTreeSet;
use std::hash::Hasher;

use safetensors::{Dtype, SafeTensors};
use twox_hash::XxHash64;

use crate::config;

/// The name of the file in a model folder.
pub(crate) const FILE: &str = "model.safetensors";

/// Only pretraining uses this tensor.
const MASK_TOKEN: &str = "embeddings.mask_token";

/// Where the parts of a network get their weights.
pub(crate) trait Source {
    /// The row-major values of a tensor that must have this shape, or what is wrong with it.
    fn tensor(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String>;
}

/// The tensors of a file, checked and hashed as they are taken.
pub(crate) struct Weights<'a> {
    tensors: SafeTensors<'a>,
    unused: BTreeSet<String>,
    digest: XxHash64,
}

impl<'a> Weights<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let tensors = SafeTensors::deserialize(bytes)
            .map_err(|error| format!("truncated or not a safetensors file ({error}); download it again"))?;
        let unused = tensors.names().into_iter().filter(|&n| n != MASK_TOKEN).map(String::from).collect();
        Ok(Self { tensors, unused, digest: XxHash64::with_seed(0) })
    }

    /// The digest of the tensors in the order taken, which must have been all of them.
    pub fn finish(self) -> Result<String, String> {
        match self.unused.first() {
            Some(name) => Err(mismatch(name, "is not part of the model")),
            None => Ok(format!("{:016x}", self.digest.finish())),
        }
    }
}

impl Source for Weights<'_> {
    fn tensor(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        let tensor = self.tensors.tensor(name).map_err(|_| mismatch(name, "is missing"))?;
        if tensor.shape() != shape {
            return Err(mismatch(name, &format!("has shape {:?}, not {shape:?}", tensor.shape())));
        }
        if tensor.dtype() != Dtype::F32 {
            return Err(format!("tensor {name} is {:?}, but only F32 weights are supported", tensor.dtype()));
        }
        let values: Vec<f32> = tensor.data().as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect();
        // Without an early exit the scan is vectorised.
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(format!("tensor {name} holds values that are not finite"));
        }
        self.digest.write(tensor.data());
        self.unused.remove(name);
        Ok(values)
    }
}

fn mismatch(name: &str, fault: &str) -> String {
    format!("does not match {}: tensor {name} {fault}", config::FILE)
}
