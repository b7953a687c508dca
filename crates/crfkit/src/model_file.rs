//! The model file: safetensors, with a JSON header under one metadata key.
//!
//! The header is `{"format": 1, "task": ..., "checksum": ..., "model": "..."}`. `model` is the task's own JSON,
//! as text, and `checksum` is the CRC-32 of that text followed by the tensors' bytes in the order of their names.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use ndarray::{Array, ArrayView, Dimension, IxDyn};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, ensure};

/// The format that this release writes, and the newest that it reads.
pub const FORMAT: u32 = 1;
const KEY: &str = "crfkit";

#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u32,
    #[serde(default)]
    task: String,
    #[serde(default)]
    checksum: u32,
    #[serde(default)]
    model: String,
}

#[derive(Clone)]
struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

/// A number that a tensor can hold.
pub trait Element: Copy {
    /// Its type in the file.
    const DTYPE: Dtype;
    /// Appends its little-endian bytes.
    fn write(self, bytes: &mut Vec<u8>);
    /// The numbers in little-endian bytes.
    fn read(bytes: &[u8]) -> Vec<Self>;
    /// Whether it is neither NaN nor infinite.
    fn is_finite(self) -> bool;
}

macro_rules! element {
    ($type:ty, $dtype:ident) => {
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
            fn write(self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }
            fn read(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().map(|&chunk| Self::from_le_bytes(chunk)).collect()
            }
            fn is_finite(self) -> bool {
                (self as f64).is_finite()
            }
        }
    };
}
element!(u8, U8);
element!(u32, U32);
element!(u64, U64);
element!(f32, F32);
element!(f64, F64);

/// The contents of a model file of any task.
#[derive(Clone)]
pub struct ModelFile {
    task: String,
    header: String,
    tensors: BTreeMap<String, Tensor>,
}

impl ModelFile {
    pub(crate) fn new(task: &str, header: &impl Serialize) -> Self {
        let header = serde_json::to_string(header).expect("headers are plain data");
        Self { task: task.into(), header, tensors: BTreeMap::new() }
    }

    pub(crate) fn insert<T: Element, D: Dimension>(&mut self, name: &str, array: ArrayView<'_, T, D>) {
        let mut bytes = Vec::with_capacity(array.len() * size_of::<T>());
        array.iter().for_each(|value| value.write(&mut bytes));
        self.tensors.insert(name.into(), Tensor { dtype: T::DTYPE, shape: array.shape().to_vec(), bytes });
    }

    pub(crate) fn insert_list<T: Element>(&mut self, name: &str, values: &[T]) {
        self.insert(name, ndarray::aview1(values));
    }

    pub(crate) fn list<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        Ok(self.tensor::<T, ndarray::Ix1>(name)?.into_raw_vec_and_offset().0)
    }

    /// Takes in the tensors of a part, with `prefix` before their names.
    pub(crate) fn nest(&mut self, prefix: &str, part: Self) {
        self.tensors
            .extend(part.tensors.into_iter().map(|(name, tensor)| (format!("{prefix}{name}"), tensor)));
    }

    /// The tensors that [`ModelFile::nest`] took in.
    pub(crate) fn nested(&self, prefix: &str) -> Self {
        let tensors = self
            .tensors
            .iter()
            .filter_map(|(name, tensor)| Some((name.strip_prefix(prefix)?.into(), tensor.clone())));
        Self { tensors: tensors.collect(), ..Self::new(&self.task, &()) }
    }

    pub(crate) fn header<H: DeserializeOwned>(&self, task: &str) -> Result<H> {
        ensure!(self.task == task, "this is a model for the task `{}`, not `{task}`", self.task);
        serde_json::from_str(&self.header)
            .map_err(|error| Error::invalid(format!("the model's header is damaged: {error}")))
    }

    pub(crate) fn tensor<T: Element, D: Dimension>(&self, name: &str) -> Result<Array<T, D>> {
        let tensor = self.tensors.get(name).filter(|tensor| tensor.dtype == T::DTYPE);
        let array = tensor
            .and_then(|tensor| Array::from_shape_vec(IxDyn(&tensor.shape), T::read(&tensor.bytes)).ok());
        let array = array.and_then(|array| array.into_dimensionality::<D>().ok());
        array
            .filter(|array| array.iter().all(|&value| value.is_finite()))
            .ok_or_else(|| Error::invalid(format!("the model's tensor `{name}` is missing or damaged")))
    }

    /// What the model is for, such as `depth` or `tag`.
    pub fn task(&self) -> &str {
        &self.task
    }

    /// What the caller has saved beside a model, such as the names of its labels. It is never interpreted.
    pub fn notes(&self) -> serde_json::Value {
        self.summary()["notes"].take()
    }

    /// Replaces the [notes](ModelFile::notes).
    pub fn with_notes(mut self, notes: serde_json::Value) -> Self {
        let mut header: serde_json::Map<_, _> = serde_json::from_str(&self.header).unwrap_or_default();
        header.insert("notes".into(), notes);
        self.header = serde_json::Value::Object(header).to_string();
        self
    }

    /// The format, the task, the task's header and the shape of each tensor.
    pub fn summary(&self) -> serde_json::Value {
        let mut summary: serde_json::Map<_, _> = serde_json::from_str(&self.header).unwrap_or_default();
        let shapes =
            self.tensors.iter().map(|(name, tensor)| (name.clone(), serde_json::json!(tensor.shape)));
        summary.insert("format".into(), FORMAT.into());
        summary.insert("task".into(), self.task.clone().into());
        summary.insert("tensors".into(), serde_json::Value::Object(shapes.collect()));
        summary.into()
    }

    fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.header.as_bytes());
        self.tensors.values().for_each(|tensor| hasher.update(&tensor.bytes));
        hasher.finalize()
    }

    /// The bytes of the file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let envelope = Envelope {
            format: FORMAT,
            task: self.task.clone(),
            checksum: self.checksum(),
            model: self.header.clone(),
        };
        let metadata = HashMap::from([(
            KEY.to_owned(),
            serde_json::to_string(&envelope).expect("the envelope is plain data"),
        )]);
        let views = self.tensors.iter().map(|(name, tensor)| {
            (
                name,
                TensorView::new(tensor.dtype, tensor.shape.clone(), &tensor.bytes)
                    .expect("shapes match their bytes"),
            )
        });
        safetensors::serialize(views, Some(metadata)).expect("the tensors are well formed")
    }

    /// Checks the structure, the format and the checksum.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("not a crfkit model, or truncated or damaged: {cause}"))
        };
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(|error| damaged(&error))?;
        let envelope = metadata.metadata().as_ref().and_then(|metadata| metadata.get(KEY));
        let envelope = envelope.ok_or_else(|| damaged(&"it has no crfkit header"))?;
        let Envelope { format, task, checksum, model } =
            serde_json::from_str(envelope).map_err(|error| damaged(&error))?;
        ensure!(
            format == FORMAT,
            "the model has format {format}, and this release reads format {FORMAT}; upgrade crfkit"
        );
        let tensors = SafeTensors::deserialize(bytes).map_err(|error| damaged(&error))?.tensors().into_iter();
        let own = |(name, view): (String, TensorView<'_>)| {
            (name, Tensor { dtype: view.dtype(), shape: view.shape().to_vec(), bytes: view.data().to_vec() })
        };
        let file = Self { task, header: model, tensors: tensors.map(own).collect() };
        if file.checksum() == checksum { Ok(file) } else { Err(damaged(&"its checksum is wrong")) }
    }
}

/// A model that lives in a [`ModelFile`].
pub trait Saved: Sized {
    /// The model as a file's contents.
    fn to_file(&self) -> ModelFile;

    /// The model in a file's contents, checked.
    fn from_file(file: &ModelFile) -> Result<Self>;

    /// Writes the model whole or not at all.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(crfkit_formats::write_file(path, &self.to_file().to_bytes())?)
    }

    /// Reads and checks a model.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        read(path.as_ref(), |file| Self::from_file(&file))
    }
}

/// A file of any task.
impl Saved for ModelFile {
    fn to_file(&self) -> ModelFile {
        self.clone()
    }

    fn from_file(file: &ModelFile) -> Result<Self> {
        Ok(file.clone())
    }
}

/// Reads a model file and hands it to `open`. Any error names the file.
pub(crate) fn read<T>(path: &Path, open: impl FnOnce(ModelFile) -> Result<T>) -> Result<T> {
    ModelFile::from_bytes(&crfkit_formats::read_file(path)?)
        .and_then(open)
        .map_err(|error| error.at(path.display()))
}
