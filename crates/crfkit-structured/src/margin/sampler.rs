//! Drawing an index in proportion to weights that change.

/// A binary tree in an array, in which each node is the sum of its two children.
pub(super) struct Sampler(Vec<f64>);

impl Sampler {
    pub fn new(weights: impl ExactSizeIterator<Item = f64>) -> Self {
        let leaves = weights.len().next_power_of_two();
        let mut tree = vec![0.0; 2 * leaves];
        tree[leaves..].iter_mut().zip(weights).for_each(|(leaf, weight)| *leaf = weight);
        (1..leaves).rev().for_each(|node| tree[node] = tree[2 * node] + tree[2 * node + 1]);
        Self(tree)
    }

    pub fn total(&self) -> f64 {
        self.0[1]
    }

    pub fn set(&mut self, index: usize, weight: f64) {
        let mut node = self.0.len() / 2 + index;
        self.0[node] = weight;
        while node > 1 {
            self.0[node / 2] = self.0[node] + self.0[node ^ 1];
            node /= 2;
        }
    }

    /// The index at this share of the total, which is positive.
    pub fn draw(&self, share: f64) -> usize {
        let (leaves, mut node, mut rest) = (self.0.len() / 2, 1, share * self.total());
        while node < leaves {
            let (left, right) = (self.0[2 * node], self.0[2 * node + 1]);
            let goes_right = (rest >= left) & (right > 0.0);
            rest -= if goes_right { left } else { 0.0 };
            node = 2 * node + usize::from(goes_right);
        }
        node - leaves
    }
}
