//! From the columns of a sentence to its attributes.

use ndarray::Array2;
use rustc_hash::FxHashMap;

use super::{Attributes, Template};
use crate::formats::WordVectors;
use crate::keys::{join, key};
use crate::{Result, ensure};

/// Word vectors, by the keys of their words.
#[derive(Clone, Debug)]
pub(super) struct Embeddings {
    rows: FxHashMap<u64, usize>,
    pub keys: Vec<u64>,
    pub vectors: Array2<f32>,
}

impl Embeddings {
    pub fn new(keys: Vec<u64>, vectors: Array2<f32>) -> Result<Self> {
        ensure!(
            keys.len() == vectors.nrows(),
            "there are {} words for {} vectors",
            keys.len(),
            vectors.nrows()
        );
        Ok(Self { rows: keys.iter().copied().zip(0..keys.len()).rev().collect(), keys, vectors })
    }
}

/// A template, and any word vectors to go with it.
#[derive(Clone, Debug)]
pub struct Describer {
    pub(super) template: Template,
    pub(super) embeddings: Option<Embeddings>,
}

impl Describer {
    /// Each token also gets the vector of its first column, or failing that of its lower case.
    pub fn new(template: Template, vectors: Option<WordVectors>) -> Result<Self> {
        let embed = |WordVectors { words, vectors }| {
            Embeddings::new(words.iter().map(|word| key(word)).collect(), vectors)
        };
        Ok(Self { template, embeddings: vectors.map(embed).transpose()? })
    }

    /// The number of columns that a token needs.
    pub fn num_columns(&self) -> usize {
        self.template.num_columns().max(1)
    }

    /// Describes a sentence of `length` tokens, whose fields `field(token, column)` gives.
    pub fn describe<'a>(
        &self,
        length: usize,
        field: impl Fn(usize, usize) -> &'a str,
        attributes: &mut Attributes<'_>,
    ) {
        self.template.describe(length, &field, attributes, |token, attributes| {
            let Some(Embeddings { rows, vectors, .. }) = &self.embeddings else { return };
            let (word, base) = (field(token, 0), key("vector"));
            let Some(&row) = rows.get(&key(word)).or_else(|| rows.get(&key(&word.to_lowercase()))) else {
                return;
            };
            for (index, &value) in vectors.row(row).iter().enumerate() {
                attributes.add_keyed(join(base, index as u64), format_args!("vector[{index}]"), value);
            }
        });
    }
}
