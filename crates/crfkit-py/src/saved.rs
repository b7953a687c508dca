//! What the classes of saved models share.

use crfkit::{ModelFile, Saved};
use serde_json::Value;

/// A model with the notes that the Python half keeps in its file.
#[derive(Clone)]
pub struct Noted<T> {
    pub model: T,
    pub notes: Value,
}

impl<T: Saved> Saved for Noted<T> {
    fn to_file(&self) -> ModelFile {
        self.model.to_file().with_notes(self.notes.clone())
    }

    fn from_file(file: &ModelFile) -> crfkit::Result<Self> {
        Ok(Self { model: T::from_file(file)?, notes: file.notes() })
    }
}

/// Defines a class around a model that pickles, saves and loads, with more methods.
macro_rules! saved_class {
    (pub struct $name:ident($model:ty); $($methods:tt)*) => {
        #[pyclass(frozen, module = "crfkit._native")]
        pub struct $name($model);

        #[pymethods]
        impl $name {
            #[new]
            fn new(bytes: &[u8]) -> PyResult<Self> {
                let file = crfkit::ModelFile::from_bytes(bytes);
                file.and_then(|file| crfkit::Saved::from_file(&file)).map(Self).map_err($crate::call::raise)
            }

            fn __getnewargs__(&self) -> (Vec<u8>,) {
                (crfkit::Saved::to_file(&self.0).to_bytes(),)
            }

            fn save(&self, path: std::path::PathBuf) -> PyResult<()> {
                crfkit::Saved::save(&self.0, path).map_err($crate::call::raise)
            }

            #[staticmethod]
            fn load(path: std::path::PathBuf) -> PyResult<Self> {
                crfkit::Saved::load(path).map(Self).map_err($crate::call::raise)
            }

            $($methods)*
        }
    };
}
pub(crate) use saved_class;
