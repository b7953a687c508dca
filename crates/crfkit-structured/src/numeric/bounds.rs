//! Limits on the weights.

/// The least and greatest value of each weight. Empty if all are free.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds(Vec<[f64; 2]>);

impl Bounds {
    /// The limits of the weights at these indices. The others, which are padding, stay zero.
    pub fn new(len: usize, limits: impl Iterator<Item = (usize, [f64; 2])> + Clone) -> Self {
        if limits.clone().all(|(_, [low, high])| low == f64::NEG_INFINITY && high == f64::INFINITY) {
            return Self::default();
        }
        let mut all = vec![[0.0; 2]; len];
        limits.for_each(|(index, limits)| all[index] = limits);
        Self(all)
    }

    pub fn is_free(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn of(&self, index: usize) -> [f64; 2] {
        self.0.get(index).copied().unwrap_or([f64::NEG_INFINITY, f64::INFINITY])
    }

    /// Moves the weights from `start` on within their limits.
    #[inline(always)]
    pub fn clip(&self, start: usize, weights: &mut [f64]) {
        for (weight, &[low, high]) in weights.iter_mut().zip(self.0.get(start..).unwrap_or(&[])) {
            *weight = weight.max(low).min(high);
        }
    }
}
