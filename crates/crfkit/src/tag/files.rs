//! Training on, tagging and scoring token files.

use rayon::prelude::*;

use super::chunks::Scheme;
use super::{Attributes, Corpus, Decoding, Describer, TagScores, Tagged, Tagger, Template, UNKNOWN, score};
use crate::formats::{Sentence, TokenFile, TokenFormat, WordVectors, attribute};
use crate::{Error, Monitor, Result};

/// Sentences are encoded and tagged in batches of this many, which stay in the cache.
const BATCH: usize = 64;
/// The columns of CoNLL-U.
const FORM: usize = 1;
const UPOS: usize = 3;
const XPOS: usize = 4;

/// The column that holds the labels.
fn label_column(file: &TokenFile, xpos: bool) -> usize {
    match file.format() {
        TokenFormat::Columns => file.num_columns() - 1,
        TokenFormat::Conllu => {
            if xpos {
                XPOS
            } else {
                UPOS
            }
        }
        TokenFormat::Attributes => 0,
    }
}

/// The columns that a template can read. CoNLL-U offers the word alone.
fn input_columns(file: &TokenFile, has_labels: bool) -> usize {
    if file.format() == TokenFormat::Conllu { 1 } else { file.num_columns() - usize::from(has_labels) }
}

/// Refuses a file that lacks what the describer reads.
fn check(file: &TokenFile, describer: Option<&Describer>, has_labels: bool) -> Result<()> {
    let (is_ready, columns) = (file.format() == TokenFormat::Attributes, input_columns(file, has_labels));
    let fault = match describer.map(Describer::num_columns) {
        None if !is_ready => "the model has no template, so it needs attributes in CRFsuite's format".into(),
        Some(_) if is_ready => {
            "it holds attributes in CRFsuite's format, but a template needs columns".into()
        }
        Some(wanted) if wanted > columns => {
            let place = if has_labels { " before the label" } else { "" };
            format!(
                "the template reads {wanted} column(s), but there are {columns}{place}, between spaces or tabs"
            )
        }
        _ => return Ok(()),
    };
    Err(file.error(fault).into())
}

fn describe(
    file: &TokenFile,
    sentence: &Sentence<'_>,
    describer: Option<&Describer>,
    attributes: &mut Attributes<'_>,
) -> Result<()> {
    if let Some(describer) = describer {
        let first = if file.format() == TokenFormat::Conllu { FORM } else { 0 };
        describer.describe(
            sentence.num_tokens(),
            |token, column| sentence.field(token, first + column),
            attributes,
        );
        return Ok(());
    }
    for token in 0..sentence.num_tokens() {
        for field in sentence.fields(token).skip(1).filter(|field| !field.is_empty()) {
            let fault = |value| {
                sentence
                    .error(token, format!("{value:?} is no finite number; write a colon in a name as \\:"))
            };
            let (name, value) = attribute(field).map_err(fault)?;
            attributes.add(&name, value);
        }
        attributes.end_token();
    }
    Ok(())
}

fn truths<'a>(file: &'a TokenFile, column: usize) -> Vec<Vec<&'a str>> {
    let label = |label: &'a str| if label.is_empty() { UNKNOWN } else { label };
    file.sentences().map(|sentence| sentence.column(column).map(label).collect()).collect()
}

impl Template {
    /// The built-in template that suits a training file, or `None` if it holds attributes.
    fn suited_to(file: &TokenFile) -> Result<Option<Self>> {
        let labels = truths(file, label_column(file, false));
        let has_chunks =
            Scheme::of(labels.iter().flatten().copied().filter(|&label| label != UNKNOWN)).is_some();
        let name = match (file.format(), has_chunks, input_columns(file, true)) {
            (TokenFormat::Attributes, ..) => return Ok(None),
            (_, true, 2..) => "chunking-rich",
            (TokenFormat::Columns, true, _) => "entities",
            _ => "pos",
        };
        Self::open(name).map(Some)
    }
}

impl Corpus {
    /// An empty corpus for files like this one, with the template that suits it unless one is given.
    pub fn for_file(
        file: &TokenFile,
        template: Option<Template>,
        vectors: Option<WordVectors>,
    ) -> Result<Self> {
        match template.map_or_else(|| Template::suited_to(file), |template| Ok(Some(template)))? {
            None if vectors.is_some() => {
                Err(file.error("word vectors need words, but it holds attributes").into())
            }
            template => {
                Ok(Self::new(template.map(|template| Describer::new(template, vectors)).transpose()?))
            }
        }
    }

    /// Adds the sentences of a file. The label `_` is unknown. `xpos` is as in the settings.
    pub fn add_file(&mut self, file: &TokenFile, xpos: bool, monitor: &dyn Monitor) -> Result<()> {
        check(file, self.describer(), true)?;
        for (sentence, labels) in file.sentences().zip(truths(file, label_column(file, xpos))) {
            monitor.check()?;
            let labels = labels.into_iter().map(|label| Some(label).filter(|&label| label != UNKNOWN));
            self.push(labels, |describer, attributes| describe(file, &sentence, describer, attributes))
                .map_err(|error| {
                    if let Error::Core(cause) = error { sentence.error(0, cause).into() } else { error }
                })?;
        }
        Ok(())
    }
}

impl Tagger {
    /// The format that a file must be read in, where the model decides it.
    pub fn format(&self) -> Option<TokenFormat> {
        self.describer.is_none().then_some(TokenFormat::Attributes)
    }

    /// Tags a file. If `constrained`, its labels other than `_` are kept.
    pub fn tag_file(
        &self,
        file: &TokenFile,
        decoding: Decoding,
        constrained: bool,
        monitor: &dyn Monitor,
    ) -> Result<Vec<Tagged>> {
        check(file, self.describer.as_ref(), constrained)?;
        let (sentences, column) =
            (file.sentences().collect::<Vec<_>>(), label_column(file, self.settings.xpos));
        let batches = sentences.par_chunks(BATCH).map_init(
            || self.encoder(),
            |encoder, batch| {
                let encode = |sentence: &Sentence<'_>| {
                    let mut encoded = encoder
                        .encode(|describer, attributes| describe(file, sentence, describer, attributes))?;
                    for (token, label) in sentence.column(column).enumerate().take_while(|_| constrained) {
                        if !label.is_empty() && label != UNKNOWN {
                            self.allow(&mut encoded, token, [label])
                                .map_err(|error| sentence.error(token, error))?;
                        }
                    }
                    Ok(encoded)
                };
                let encoded = batch.iter().map(encode).collect::<Result<Vec<_>>>()?;
                self.tag_numbered(encoded, decoding, monitor, &|index, error| {
                    batch[index].error(0, error).into()
                })
            },
        );
        Ok(batches
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    /// The file's text with its tags. CoNLL-U gets its own column filled. The others get a column for each of
    /// `count` labellings, and then one for the probability of the best one's label, if there are marginals.
    pub fn annotate(&self, file: &TokenFile, tagged: &[Tagged], count: usize) -> String {
        if file.format() == TokenFormat::Conllu {
            let labels = tagged.iter().flat_map(|sentence| self.names(&sentence.labellings[0]));
            return file.with_replaced(&[label_column(file, self.settings.xpos)], labels);
        }
        let mut shares = Vec::new();
        for (marginals, best) in
            tagged.iter().filter_map(|each| Some((each.marginals.as_ref()?, &each.labellings[0])))
        {
            shares.extend(
                best.iter()
                    .enumerate()
                    .map(|(token, &label)| format!("{:.4}", marginals[[token, label as usize]])),
            );
        }
        let tokens = tagged
            .iter()
            .flat_map(|each| (0..each.labellings[0].len()).map(move |token| (&each.labellings, token)));
        let fields = tokens.enumerate().flat_map(|(index, (labellings, token))| {
            let label = move |rank: usize| {
                labellings.get(rank).map_or(UNKNOWN, |each| &self.labels[each[token] as usize])
            };
            (0..count).map(label).chain(shares.get(index).map(String::as_str))
        });
        file.with_columns(count + usize::from(!shares.is_empty()), fields)
    }

    /// Tags a file, and scores that against its labels.
    pub fn evaluate(
        &self,
        file: &TokenFile,
        decoding: Decoding,
        strict: bool,
        monitor: &dyn Monitor,
    ) -> Result<TagScores> {
        check(file, self.describer.as_ref(), true)?;
        let tagged = self.tag_file(file, decoding, false, monitor)?;
        let guesses: Vec<Vec<&str>> =
            tagged.iter().map(|each| self.names(&each.labellings[0]).collect()).collect();
        score(&truths(file, label_column(file, self.settings.xpos)), &guesses, strict)
            .map_err(|error| file.error(error).into())
    }
}

/// Scores a file whose last two columns are the true and the predicted labels.
pub fn score_file(file: &TokenFile, strict: bool) -> Result<TagScores> {
    let Some(column) = file.num_columns().checked_sub(2).filter(|_| file.format() == TokenFormat::Columns)
    else {
        return Err(file
            .error("it needs columns, between spaces or tabs, that end with the true and the predicted label")
            .into());
    };
    score(&truths(file, column), &truths(file, column + 1), strict).map_err(|error| file.error(error).into())
}
