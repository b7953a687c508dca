//! Learning discrete CRFs, and any other model that is linear in its weights.
//!
//! A [`Crf`] is a [`Model`] trained on [`Example`]s by a [`Learner`]. For a model of your own, implement
//! [`StructuredModel`] and call [`Learned::fit`]. Both results can be [`Saved`].
//!
//! ```
//! use crfkit::structured::{Crf, Example, Features, Input, Model, Training};
//! use crfkit::{Saved, Silent, Status, ndarray::array};
//!
//! // Only the first position tells its label, so the edges must carry it on.
//! let input = |sign: f64| Input::chain(Features::dense(array![[sign], [0.0], [0.0]].view())?);
//! let examples = [Example::new(input(-1.0)?, vec![0, 0, 0])?, Example::new(input(1.0)?, vec![1, 1, 1])?];
//! let crf = Crf::fit(&examples, &Model::default(), &Training::default(), &Silent)?;
//! assert_eq!(crf.report().status, Status::Optimal);
//!
//! let copy = Crf::from_file(&crf.to_file())?;
//! assert_eq!(copy.predict(&[input(2.0)?], &Silent)?, [[1, 1, 1]]);
//! # Ok::<(), crfkit::Error>(())
//! ```

pub use crfkit_structured::*;
use serde::{Deserialize, Serialize};

use crate::model_file::{ModelFile, Saved};

pub(crate) const CRF_TASK: &str = "discrete-crf";
pub(crate) const LINEAR_TASK: &str = "linear-model";

#[derive(Serialize, Deserialize)]
pub(crate) struct Header<M> {
    model: M,
    settings: Training,
    report: Report,
}

/// All of a [`Crf`] but its weights.
pub(crate) type CrfHeader = Header<Model>;

pub(crate) fn write_weights(file: &mut ModelFile, crf: &Crf) {
    let weights = crf.weights();
    file.insert("node_weights", weights.nodes.view());
    file.insert("edge_weights", weights.edges.view());
    file.insert("edge_scales", weights.edge_scales.view());
    if let Some(Pattern { starts, columns }) = &weights.pattern {
        file.insert_list("node_starts", starts);
        file.insert_list("node_columns", columns);
    }
}

impl CrfHeader {
    pub fn of(crf: &Crf) -> Self {
        Self { model: crf.model().clone(), settings: crf.training().clone(), report: crf.report().clone() }
    }

    /// The CRF whose weights [`write_weights`] wrote.
    pub fn read(self, file: &ModelFile) -> crate::Result<Crf> {
        let pattern = || {
            Ok::<_, crate::Error>(Pattern {
                starts: file.list("node_starts")?,
                columns: file.list("node_columns")?,
            })
        };
        let weights = Weights {
            nodes: file.tensor("node_weights")?,
            pattern: self.model.seen_nodes.then(pattern).transpose()?,
            edges: file.tensor("edge_weights")?,
            edge_scales: file.tensor("edge_scales")?,
        };
        Ok(Crf::from_parts(&self.model, &weights, &self.settings, self.report)?)
    }
}

impl Saved for Crf {
    fn to_file(&self) -> ModelFile {
        let mut file = ModelFile::new(CRF_TASK, &CrfHeader::of(self));
        write_weights(&mut file, self);
        file
    }

    fn from_file(file: &ModelFile) -> crate::Result<Self> {
        file.header::<CrfHeader>(CRF_TASK)?.read(file)
    }
}

impl Saved for Learned {
    fn to_file(&self) -> ModelFile {
        let header = Header { model: (), settings: self.training.clone(), report: self.report.clone() };
        let mut file = ModelFile::new(LINEAR_TASK, &header);
        file.insert_list("weights", &self.weights);
        file
    }

    fn from_file(file: &ModelFile) -> crate::Result<Self> {
        let Header { model: (), settings, report } = file.header(LINEAR_TASK)?;
        Ok(Self { weights: file.list("weights")?, training: settings, report })
    }
}
