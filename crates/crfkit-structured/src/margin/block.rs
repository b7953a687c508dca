//! The dual variables of one example.

use crfkit_core::Result;

use super::{Corner, Oracle};
use crate::numeric::Accumulator;

/// A corner without a share is forgotten after this many visits in which it was not chosen.
const MAX_IDLE: u32 = 10;

#[derive(Clone, Debug)]
pub(super) struct Held {
    pub corner: Corner,
    /// Its `α`. The shares of a block add up to 1.
    pub share: f64,
    pub idle: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    pub held: Vec<Held>,
    /// `max H − Σ α H` at the last visit.
    pub gap: f64,
    /// The same at the last visit that called the oracle.
    pub oracle_gap: f64,
}

impl Default for Block {
    fn default() -> Self {
        let truth = Held { corner: Corner::default(), share: 1.0, idle: 0 };
        Self { held: vec![truth], gap: 0.0, oracle_gap: f64::INFINITY }
    }
}

impl Block {
    /// `Σ α Δ`.
    pub fn offset(&self, penalty: f64) -> f64 {
        self.held.iter().map(|held| held.share * held.corner.offset(penalty)).sum()
    }

    /// The corners that have a share, each with `factor` times it.
    pub fn terms(&self, factor: f64) -> Vec<(f64, &Corner)> {
        self.held
            .iter()
            .filter(|held| held.share > 0.0)
            .map(|held| (factor * held.share, &held.corner))
            .collect()
    }

    /// Lists the violation of each corner, and returns `Σ α H`.
    pub fn score(
        &self,
        oracle: &mut dyn Oracle,
        weights: &[f64],
        penalty: f64,
        violations: &mut Vec<f64>,
    ) -> Result<f64> {
        violations.clear();
        for held in &self.held {
            violations.push(held.corner.offset(penalty) - oracle.margin(weights, &held.corner)?);
        }
        Ok(self.held.iter().zip(violations).map(|(held, violation)| held.share * *violation).sum())
    }

    /// The place of a corner, which is added with no share if it is new.
    pub fn place(&mut self, corner: Corner) -> usize {
        self.held.iter().position(|held| held.corner == corner).unwrap_or_else(|| {
            self.held.push(Held { corner, share: 0.0, idle: 0 });
            self.held.len() - 1
        })
    }

    /// Multiplies the shares by `factor`, and gives the rest to the corner at `place`.
    pub fn shift(&mut self, factor: f64, place: usize) {
        self.held.iter_mut().for_each(|held| held.share *= factor);
        self.held[place].share += 1.0 - factor;
    }

    /// Replaces the corners of least share by their mixture, so that at most `keep` have a share.
    pub fn merge(
        &mut self,
        keep: usize,
        oracle: &mut dyn Oracle,
        weights: &[f64],
        sum: &mut Accumulator,
    ) -> Result<()> {
        self.held.sort_by(|a, b| b.share.total_cmp(&a.share));
        let merged = &mut self.held[keep - 1..];
        let share: f64 = merged.iter().map(|held| held.share).sum();
        let active = merged.iter().filter(|held| held.share > 0.0);
        let terms: Vec<_> = active.map(|held| (held.share / share, &held.corner)).collect();
        oracle.add(weights, &terms, sum)?;
        let corner = Corner {
            loss: terms.iter().map(|(factor, corner)| factor * corner.loss).sum(),
            information: terms.iter().map(|(factor, corner)| factor * corner.information).sum(),
            plane: sum.take(),
            labels: Box::default(),
        };
        merged.iter_mut().for_each(|held| held.share = 0.0);
        // A mixture is of no use in the cache.
        self.held.push(Held { corner, share, idle: MAX_IDLE });
        Ok(())
    }

    pub fn num_active(&self) -> usize {
        self.held.iter().filter(|held| held.share > 0.0).count()
    }

    /// Ends a visit.
    pub fn tidy(&mut self, is_caching: bool) {
        self.held.retain_mut(|held| {
            held.idle = held.idle.saturating_add(1);
            held.share > 0.0 || is_caching && held.idle <= MAX_IDLE
        });
    }
}
