//! Tagging sequences: chunks, parts of speech and entities.
//!
//! Fill a [`Corpus`] from files or from attributes of your own, and train it into a [`Tagger`].
//!
//! ```
//! use crfkit::Silent;
//! use crfkit::tag::{Attributes, Corpus, Decoding, TagSettings};
//!
//! let describe = |words: &[&str], attributes: &mut Attributes<'_>| {
//!     for word in words {
//!         attributes.add_parts(&["word", word], 1.0);
//!         attributes.end_token();
//!     }
//!     Ok::<(), crfkit::Error>(())
//! };
//! let mut corpus = Corpus::new(None);
//! corpus.push([Some("DET"), Some("NOUN")], |_, attributes| describe(&["the", "cat"], attributes))?;
//! let tagger = corpus.train(&TagSettings::default(), &Silent)?;
//!
//! let sentence = tagger.encoder().encode(|_, attributes| describe(&["the", "dog"], attributes))?;
//! let tagged = tagger.tag(vec![sentence], Decoding::default(), &Silent)?;
//! assert!(tagger.names(&tagged[0].labellings[0]).eq(["DET", "NOUN"]));
//! # Ok::<(), crfkit::Error>(())
//! ```

mod chunks;
mod decode;
mod describe;
mod files;
mod template;
mod train;
mod vocabulary;

pub use chunks::{ChunkScores, TagScores, score};
pub use decode::{Decoding, Encoded, Tagged};
pub use describe::Describer;
use describe::Embeddings;
pub use files::score_file;
use serde::{Deserialize, Serialize};
pub use template::{TEMPLATES, Template};
pub use train::{Corpus, TagSettings};
pub use vocabulary::Attributes;
use vocabulary::{Access, Chains, Vocabulary};

use crate::model_file::{ModelFile, Saved};
use crate::structured::{self, Crf, CrfHeader};
use crate::{Error, Result, ensure};

pub(crate) const TASK: &str = "tag";
/// The label of a token whose label is not known.
pub const UNKNOWN: &str = "_";

/// A trained tagger.
#[derive(Clone, Debug)]
pub struct Tagger {
    crf: Crf,
    describer: Option<Describer>,
    vocabulary: Vocabulary,
    labels: Vec<String>,
    settings: TagSettings,
}

/// Prepares sentences for one tagger.
pub struct Encoder<'a> {
    tagger: &'a Tagger,
    chains: Chains,
}

impl Encoder<'_> {
    /// The sentence that `describe` gives attributes to.
    pub fn encode<E: From<Error>>(
        &mut self,
        describe: impl FnOnce(Option<&Describer>, &mut Attributes<'_>) -> Result<(), E>,
    ) -> Result<Encoded, E> {
        let mut attributes = Attributes::new(Access::Known(&self.tagger.vocabulary));
        describe(self.tagger.describer.as_ref(), &mut attributes)?;
        Ok(Encoded {
            input: self.chains.input(attributes.finish(), self.tagger.crf.num_features())?,
            allowed: Vec::new(),
        })
    }
}

impl Tagger {
    /// What prepares sentences for [`Tagger::tag`].
    pub fn encoder(&self) -> Encoder<'_> {
        let has_edges = self.describer.as_ref().is_none_or(|describer| describer.template.has_transitions);
        Encoder { tagger: self, chains: Chains::new(has_edges) }
    }

    /// The labels, in the order in which training met them.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// The names of some labels.
    pub fn names<'a>(&'a self, labels: &[u32]) -> impl Iterator<Item = &'a str> {
        labels.iter().map(|&label| self.labels[label as usize].as_str())
    }

    /// Its template, unless it takes ready attributes.
    pub fn template(&self) -> Option<&Template> {
        self.describer.as_ref().map(|describer| &describer.template)
    }

    /// How it was trained.
    pub fn settings(&self) -> &TagSettings {
        &self.settings
    }

    /// The CRF within, whose report has the objective on the scale of [`structured::Training`].
    pub fn crf(&self) -> &Crf {
        &self.crf
    }

    /// The objective of [`TagSettings`] at its weights.
    pub fn objective(&self) -> f64 {
        self.settings.scale() * self.crf.report().objective
    }

    /// The names of its attributes.
    pub fn attributes(&self) -> Vec<&str> {
        self.vocabulary.names()
    }

    /// Each attribute and label with a weight that is not zero, strongest first.
    pub fn state_weights(&self) -> Vec<(&str, &str, f64)> {
        let names = self.attributes();
        strongest(
            self.crf.node_weights().map(|(row, label, weight)| (names[row], &*self.labels[label], weight)),
        )
    }

    /// Likewise each label and the one after it.
    pub fn transition_weights(&self) -> Vec<(&str, &str, f64)> {
        let (labels, weights) = (&self.labels, self.crf.weights().edges.into_iter().enumerate());
        strongest(
            weights
                .map(|(pair, weight)| (&*labels[pair / labels.len()], &*labels[pair % labels.len()], weight)),
        )
    }
}

fn strongest<'a>(weights: impl Iterator<Item = (&'a str, &'a str, f64)>) -> Vec<(&'a str, &'a str, f64)> {
    let mut weights: Vec<_> = weights.filter(|entry| entry.2 != 0.0).collect();
    weights.sort_by(|a, b| b.2.abs().total_cmp(&a.2.abs()));
    weights
}

#[derive(Serialize, Deserialize)]
struct Header {
    settings: TagSettings,
    labels: Vec<String>,
    template: Option<String>,
    has_vectors: bool,
    crf: CrfHeader,
}

impl Saved for Tagger {
    fn to_file(&self) -> ModelFile {
        let embeddings = self.describer.as_ref().and_then(|describer| describer.embeddings.as_ref());
        let header = Header {
            settings: self.settings.clone(),
            labels: self.labels.clone(),
            template: self.template().map(|template| template.text().into()),
            has_vectors: embeddings.is_some(),
            crf: CrfHeader::of(&self.crf),
        };
        let mut file = ModelFile::new(TASK, &header);
        structured::write_weights(&mut file, &self.crf);
        file.insert_list("attribute_keys", &self.vocabulary.keys);
        file.insert_list("attribute_names", self.vocabulary.names.as_bytes());
        if let Some(Embeddings { keys, vectors, .. }) = embeddings {
            file.insert_list("word_keys", keys);
            file.insert("word_vectors", vectors.view());
        }
        file
    }

    fn from_file(file: &ModelFile) -> Result<Self> {
        let Header { settings, labels, template, has_vectors, crf } = file.header(TASK)?;
        let names = String::from_utf8(file.list("attribute_names")?).map_err(Error::invalid)?;
        let (crf, vocabulary) = (crf.read(file)?, Vocabulary::new(file.list("attribute_keys")?, names)?);
        let model = crf.model();
        ensure!(
            (model.labels, model.states, crf.num_features()) == (labels.len(), 1, vocabulary.keys.len())
                && !model.intercept
                && !model.ends,
            "the model's labels and attributes do not fit its weights"
        );
        let embeddings = has_vectors
            .then(|| Embeddings::new(file.list("word_keys")?, file.tensor("word_vectors")?))
            .transpose()?;
        let describer = template
            .as_deref()
            .map(Template::parse)
            .transpose()?
            .map(|template| Describer { template, embeddings });
        Ok(Self { crf, describer, vocabulary, labels, settings })
    }
}
