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
use ndarray::{ArrayView1, Ix1};
use serde::{Deserialize, Serialize};

use crate::model_file::{ModelFile, Saved};

pub(crate) const CRF_TASK: &str = "discrete-crf";
pub(crate) const LINEAR_TASK: &str = "linear-model";

#[derive(Serialize, Deserialize)]
struct Header<M> {
    model: M,
    settings: Training,
    report: Report,
}

impl Saved for Crf {
    fn to_file(&self) -> ModelFile {
        let header =
            Header { model: self.model(), settings: self.training().clone(), report: self.report().clone() };
        let (mut file, weights) = (ModelFile::new(CRF_TASK, &header), self.weights());
        file.insert("node_weights", weights.nodes.view());
        file.insert("edge_weights", weights.edges.view());
        file.insert("edge_scales", weights.edge_scales.view());
        file
    }

    fn from_file(file: &ModelFile) -> crate::Result<Self> {
        let Header { model, settings, report } = file.header(CRF_TASK)?;
        let (nodes, edges) = (file.tensor("node_weights")?, file.tensor("edge_weights")?);
        let weights = Weights { nodes, edges, edge_scales: file.tensor("edge_scales")? };
        Ok(Self::from_parts(&model, &weights, &settings, report)?)
    }
}

impl Saved for Learned {
    fn to_file(&self) -> ModelFile {
        let header = Header { model: (), settings: self.training.clone(), report: self.report.clone() };
        let mut file = ModelFile::new(LINEAR_TASK, &header);
        file.insert("weights", ArrayView1::from(&self.weights));
        file
    }

    fn from_file(file: &ModelFile) -> crate::Result<Self> {
        let Header { model: (), settings, report } = file.header(LINEAR_TASK)?;
        Ok(Self { weights: file.tensor::<f64, Ix1>("weights")?.to_vec(), training: settings, report })
    }
}
