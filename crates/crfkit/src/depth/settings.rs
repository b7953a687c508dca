//! What a user can choose about learning depth.

use crfkit_core::learn::{Consensus, LearnSettings, Learner, Loss, Risk, Sharing};
use serde::{Deserialize, Serialize};

use super::pairs::MAKE3D_GRID;
use crate::{Result, Reweighting, ensure, named_enum};

/// The most cells in a grid.
const MAX_CELLS: usize = 1 << 18;

named_enum! {
    /// What the CRF sees of a photo.
    pub enum Features as "features" {
        /// The output of small networks, learned on the texture around each cell or on a backbone's tokens.
        #[default]
        Learned = "learned",
        /// The Make3D texture bank itself, as in the paper.
        Texture = "texture",
    }
}

/// The settings of [`DepthModel::train`](super::DepthModel::train). Those that are `None` are chosen from the
/// data, and the model records the choice. The fields from `learner` on are those of [`LearnSettings`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DepthSettings {
    /// What the CRF sees of a photo.
    pub features: Features,
    /// The rows and columns of cells on which the CRF works.
    pub grid: Option<[usize; 2]>,
    /// A factor on the edge weights, before any are learned.
    pub smoothing: Option<f64>,
    /// The weight of second differences beside first ones. Above 0, inference is by the slower first-order solver.
    pub curvature: f64,
    /// The method.
    pub learner: Learner,
    /// Which cells share weights: by default, a row for texture and all for learned features.
    pub sharing: Option<Sharing>,
    /// `C`; a lower value regularises more.
    pub c: Option<f64>,
    /// The margin of max-margin.
    pub risk: Risk,
    /// The most rounds of cuts in max-margin.
    pub max_cuts: usize,
    /// The number of parts into which least-absolute and max-margin split the images.
    pub shards: usize,
    /// How the shards come to agree.
    pub consensus: Consensus,
    /// Whether the edge weights are learned: by default, only by direct.
    pub learn_edges: Option<bool>,
    /// What direct minimises.
    pub loss: Loss,
    /// Passes of hinge and direct over the images.
    pub epochs: usize,
    /// Seeds everything random.
    pub seed: u64,
    /// Makes inference reweight towards ℓ0 potentials.
    pub reweighting: Option<Reweighting>,
}

impl Default for DepthSettings {
    fn default() -> Self {
        let LearnSettings { risk, max_cuts, shards, consensus, loss, epochs, seed, reweighting, .. } =
            LearnSettings::default();
        Self {
            features: Features::default(),
            grid: None,
            smoothing: None,
            curvature: 0.0,
            learner: Learner::Hinge,
            sharing: None,
            c: None,
            risk,
            max_cuts,
            shards,
            consensus,
            learn_edges: None,
            loss,
            epochs,
            seed,
            reweighting,
        }
    }
}

impl DepthSettings {
    /// The paper's settings for Make3D.
    pub fn make3d() -> Self {
        Self {
            features: Features::Texture,
            grid: Some(MAKE3D_GRID),
            learner: Learner::MaxMargin,
            ..Self::default()
        }
    }

    /// Refuses settings that training could not honour.
    pub fn check(&self) -> Result<()> {
        if let Some([rows, columns]) = self.grid {
            let cells = rows.saturating_mul(columns);
            ensure!(
                (1..=MAX_CELLS).contains(&cells),
                "the grid is {rows} by {columns}; it must have from 1 to {MAX_CELLS} cells"
            );
        }
        for (name, value) in [("smoothing", self.smoothing.unwrap_or(0.0)), ("curvature", self.curvature)] {
            ensure!((0.0..=1e6).contains(&value), "{name} is {value}; it must be from 0 to 1e6");
        }
        Ok(self.learning().check()?)
    }

    pub(super) fn learning(&self) -> LearnSettings {
        let Self { learner, risk, max_cuts, shards, consensus, loss, epochs, seed, reweighting, .. } = *self;
        let sharing = self.sharing.unwrap_or(if self.features == Features::Texture {
            Sharing::Rows
        } else {
            Sharing::Shared
        });
        let (c, learn_edges) =
            (self.c.unwrap_or(1.0), self.learn_edges.unwrap_or(learner == Learner::Direct));
        LearnSettings {
            learner,
            sharing,
            c,
            risk,
            max_cuts,
            shards,
            consensus,
            learn_edges,
            loss,
            epochs,
            seed,
            reweighting,
            ..LearnSettings::default()
        }
    }
}
