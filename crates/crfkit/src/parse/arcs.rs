//! The arc-factored model (McDonald, Pereira, Ribarov and Hajič, "Non-projective Dependency Parsing using Spanning
//! Tree Algorithms", 2005). Features are hashed into a fixed number of weights, and are part of the model format.

use ndarray::Array2;

use super::arborescence::best_tree;
use crate::Monitor;
use crate::keys::{join, key};
use crate::structured::{Entries, Result, StructuredModel};

/// A feature and a direction have a cache line of weights: one for all arcs, and one for each class of length.
const LINE: usize = 8;
const LINES_BITS: u32 = 19;

/// The keys of a word.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub form: u64,
    /// Its last letters.
    pub ending: u64,
    pub tag: u64,
    pub fine_tag: u64,
}

/// The root and then the words, with an empty word at each end.
pub(super) struct Words(Vec<Word>);

impl Words {
    pub fn new<'a>(words: impl Iterator<Item = [&'a str; 3]>) -> Self {
        let word = |[form, tag, fine_tag]: [&str; 3]| {
            let form = form.to_lowercase();
            let ending = &form[form.char_indices().nth_back(2).map_or(0, |(at, _)| at)..];
            Word {
                form: key(&form),
                ending: key(ending),
                tag: key(tag),
                fine_tag: join(key(tag), key(fine_tag)),
            }
        };
        let [edge, root] = [[""; 3], ["\0"; 3]].map(word);
        Self([edge, root].into_iter().chain(words.map(word)).chain([edge]).collect())
    }

    /// The number of words.
    pub fn len(&self) -> usize {
        self.0.len() - 3
    }

    /// A node, where the root is 0, between its neighbours.
    pub fn around(&self, node: usize) -> [Word; 3] {
        [self.0[node], self.0[node + 1], self.0[node + 2]]
    }
}

/// Calls `visit` with the key of each feature of an arc, but for the tags between its ends.
#[inline(always)]
pub(super) fn features(words: &Words, dependent: usize, head: usize, mut visit: impl FnMut(u64)) {
    let ([dl, d, dr], [hl, h, hr]) = (words.around(dependent), words.around(head));
    let (tags, mut serial) = (join(h.tag, d.tag), 0u64);
    let mut add = |parts: &[u64]| {
        serial += 1;
        visit(parts.iter().fold(join(0, serial), |sum, &part| join(sum, part)));
    };
    for (own, other) in [(h, d), (d, h)] {
        add(&[own.tag]);
        add(&[own.form, own.tag]);
        add(&[own.form, tags]);
        add(&[own.ending, tags]);
        add(&[own.fine_tag, other.tag]);
    }
    add(&[tags]);
    add(&[h.form, d.form, tags]);
    add(&[h.fine_tag, d.fine_tag]);
    for beside in [hl, hr, dl, dr] {
        add(&[tags, beside.tag]);
        add(&[tags, beside.form]);
    }
    for (a, b) in [(hl, dl), (hl, dr), (hr, dl), (hr, dr), (hl, hr), (dl, dr)] {
        add(&[tags, a.tag, b.tag]);
    }
}

/// Calls `visit` with each head of a word, from near to far on each side, and with the distinct tags in between.
fn heads(words: &Words, dependent: usize, mut visit: impl FnMut(usize, &[u64])) {
    let sides: [&mut dyn Iterator<Item = usize>; 2] =
        [&mut (0..dependent).rev(), &mut (dependent + 1..=words.len())];
    for side in sides {
        let mut between = Vec::new();
        for head in side {
            visit(head, &between);
            between.extend(Some(words.around(head)[1].tag).filter(|tag| !between.contains(tag)));
        }
    }
}

/// Calls `visit` with the place of each weight of an arc.
#[inline(always)]
fn places(words: &Words, dependent: usize, head: usize, between: &[u64], mut visit: impl FnMut([usize; 2])) {
    let length = [1, 2, 3, 4, 6, 10].iter().filter(|&&limit| dependent.abs_diff(head) > limit).count();
    let mut add = |key: u64| {
        let line = (join(key, u64::from(head < dependent)) >> (64 - LINES_BITS)) as usize * LINE;
        visit([line, line + 1 + length]);
    };
    features(words, dependent, head, &mut add);
    let tags = join(words.around(head)[1].tag, words.around(dependent)[1].tag);
    between.iter().for_each(|&tag| add(join(tags, tag)));
}

/// An output is the head of each word, where 0 is the root.
pub(super) struct Arcs;

impl Arcs {
    fn scores(words: &Words, weights: &[f64]) -> Array2<f64> {
        let mut scores = Array2::zeros([words.len() + 1; 2]);
        for dependent in 1..=words.len() {
            heads(words, dependent, |head, between| {
                let mut score = 0.0;
                places(words, dependent, head, between, |[all, near]| score += weights[all] + weights[near]);
                scores[[dependent, head]] = score;
            });
        }
        scores
    }
}

impl StructuredModel for Arcs {
    type Input = Words;
    type Output = Vec<u32>;

    fn num_weights(&self) -> usize {
        LINE << LINES_BITS
    }

    fn is_exact(&self) -> bool {
        true
    }

    fn joint_feature(&self, words: &Words, tree: &Vec<u32>) -> Result<Entries> {
        let mut entries = Vec::new();
        for (dependent, &wanted) in (1..).zip(tree) {
            heads(words, dependent, |head, between| {
                if head == wanted as usize {
                    places(words, dependent, head, between, |places| {
                        entries.extend(places.map(|place| (place, 1.0)))
                    });
                }
            });
        }
        Ok(entries)
    }

    fn loss(&self, truth: &Vec<u32>, tree: &Vec<u32>) -> Result<f64> {
        Ok(truth.iter().zip(tree).filter(|(a, b)| a != b).count() as f64)
    }

    fn predict(&self, words: &Words, weights: &[f64], _: &dyn Monitor) -> Result<Vec<u32>> {
        Ok(best_tree(Self::scores(words, weights)))
    }

    fn most_violated(
        &self,
        words: &Words,
        truth: &Vec<u32>,
        weights: &[f64],
        _: &dyn Monitor,
    ) -> Result<Vec<u32>> {
        let mut scores = Self::scores(words, weights);
        (1..).zip(truth).for_each(|(dependent, &head)| scores[[dependent, head as usize]] -= 1.0);
        Ok(best_tree(scores))
    }
}
