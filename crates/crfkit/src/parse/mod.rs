//! Dependency parsing of CoNLL-U files, from their words and parts of speech.
//!
//! A tree scores the sum of its arcs, and the best one is found exactly, projective or not. A second model names
//! the relations. Both are trained by BCFW.

mod arborescence;
mod arcs;
mod relations;

use arcs::{Arcs, Words};
use rayon::prelude::*;
use relations::Relations;
use serde::{Deserialize, Serialize};

use crate::formats::{Sentence, TokenFile, TokenFormat};
use crate::model_file::{ModelFile, Saved};
use crate::structured::{Learned, Report, StructuredModel, Training};
use crate::tag::UNKNOWN;
use crate::{Error, Monitor, Result, ensure};

pub(crate) const TASK: &str = "parse";
/// The most words in a sentence. The time grows with their square.
pub const MAX_WORDS: usize = 2000;
const MAX_RELATIONS: usize = 4096;
/// The columns of CoNLL-U.
const INPUTS: [usize; 3] = [1, 3, 4];
const HEAD: usize = 6;
const RELATION: usize = 7;

/// How to train a parser.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ParseSettings {
    /// As [`Training::c`].
    pub c: f64,
    /// The most passes. Accuracy settles long before the duality gap does.
    pub max_passes: usize,
    /// As [`Training::seed`].
    pub seed: u64,
}

impl Default for ParseSettings {
    fn default() -> Self {
        Self { c: 0.03, max_passes: 8, seed: 0 }
    }
}

/// A trained parser.
#[derive(Clone, Debug)]
pub struct Parser {
    about: About,
    arcs: Vec<f64>,
    relations: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct About {
    settings: ParseSettings,
    relations: Vec<String>,
    report: Report,
}

/// For each word, its head and its relation. The words count from 1, and 0 is the root.
pub type Tree<'a> = Vec<(u32, &'a str)>;

/// How well trees agree with the truth. Punctuation counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ParseScores {
    /// The share of the words that have the right head.
    pub uas: f64,
    /// The share that also have the right relation, with its subtype.
    pub las: f64,
    /// The number of sentences.
    pub sentences: usize,
    /// The number of words.
    pub tokens: usize,
}

fn words(file: &TokenFile) -> Result<Vec<Words>> {
    if file.format() != TokenFormat::Conllu {
        return Err(file.error("a parser needs CoNLL-U").into());
    }
    let read = |sentence: Sentence<'_>| {
        let length = sentence.num_tokens();
        if let Some(token) = (0..length).find(|&token| sentence.field(token, 0).parse() != Ok(token + 1)) {
            return Err(
                sentence.error(token, format!("the ID should be {}; is a blank line missing?", token + 1))
            );
        }
        if length > MAX_WORDS {
            return Err(
                sentence.error(0, format!("the sentence has {length} words, past the limit of {MAX_WORDS}"))
            );
        }
        Ok(Words::new((0..length).map(|token| INPUTS.map(|column| sentence.field(token, column)))))
    };
    Ok(file.sentences().map(read).collect::<Result<_, _>>()?)
}

fn true_heads(sentence: &Sentence<'_>) -> Result<Vec<u32>> {
    let head = |(token, field): (usize, &str)| {
        let head = field
            .parse()
            .ok()
            .filter(|&head: &u32| head as usize <= sentence.num_tokens() && head as usize != token + 1);
        head.ok_or_else(|| {
            sentence.error(token, format!("the head is {field:?}; it must be 0 or another word's ID")).into()
        })
    };
    sentence.column(HEAD).enumerate().map(head).collect()
}

impl Parser {
    /// Trains on the current rayon pool.
    pub fn train(files: &[TokenFile], settings: &ParseSettings, monitor: &dyn Monitor) -> Result<Self> {
        let ParseSettings { c, max_passes, seed } = *settings;
        let training =
            Training { c, max_passes: Some(max_passes), seed, cache: Some(false), ..Training::default() };
        let (mut trees, mut arcs, mut names) = (Vec::new(), Vec::new(), Vec::<String>::new());
        for file in files {
            for (words, sentence) in words(file)?.into_iter().zip(file.sentences()) {
                let heads = true_heads(&sentence)?;
                for (input, name) in
                    relations::inputs(&words, &heads).into_iter().zip(sentence.column(RELATION))
                {
                    let known = names.iter().position(|known| known == name);
                    arcs.push((input, known.unwrap_or(names.len())));
                    names.extend(known.is_none().then(|| name.into()));
                    ensure!(names.len() <= MAX_RELATIONS, "there are more than {MAX_RELATIONS} relations");
                }
                trees.push((words, heads));
            }
        }
        let (heads, relations) = rayon::join(
            || Learned::fit(&Arcs, &trees, &training, None, monitor),
            || {
                Learned::fit(
                    &Relations(names.len()),
                    &arcs,
                    &Training { c: 2.0 * c, ..training.clone() },
                    None,
                    monitor,
                )
            },
        );
        // The file holds single precision, and a model should predict the same before and after saving.
        let rounded =
            |weights: Vec<f64>| weights.into_iter().map(|weight| f64::from(weight as f32)).collect();
        let Learned { weights, report, .. } = heads?;
        let about = About { settings: *settings, relations: names, report };
        Ok(Self { about, arcs: rounded(weights), relations: rounded(relations?.weights) })
    }

    /// How it was trained.
    pub fn settings(&self) -> &ParseSettings {
        &self.about.settings
    }

    /// How training of the arcs went.
    pub fn report(&self) -> &Report {
        &self.about.report
    }

    fn parse_all(&self, sentences: &[Words], monitor: &dyn Monitor) -> Result<Vec<Tree<'_>>> {
        let names = &self.about.relations;
        let parse = |words: &Words| {
            monitor.check()?;
            let heads = Arcs.predict(words, &self.arcs, monitor)?;
            let name = |(input, &head)| {
                Ok((head, &*names[Relations(names.len()).predict(&input, &self.relations, monitor)?]))
            };
            relations::inputs(words, &heads).into_iter().zip(&heads).map(name).collect()
        };
        sentences.par_iter().map(parse).collect()
    }

    /// The tree of each sentence, whose words each have a form, a universal tag and a finer tag or `_`.
    pub fn parse(
        &self,
        sentences: &[Vec<[impl AsRef<str>; 3]>],
        monitor: &dyn Monitor,
    ) -> Result<Vec<Tree<'_>>> {
        let read = |(index, words): (usize, &Vec<[_; 3]>)| {
            ensure!(
                words.len() <= MAX_WORDS,
                "sentence {index} has {} words, past the limit of {MAX_WORDS}",
                words.len()
            );
            Ok(Words::new(words.iter().map(|word| word.each_ref().map(AsRef::as_ref))))
        };
        self.parse_all(&sentences.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?, monitor)
    }

    /// The tree of each sentence of a file.
    pub fn parse_file(&self, file: &TokenFile, monitor: &dyn Monitor) -> Result<Vec<Tree<'_>>> {
        let words = words(file)?;
        if file.sentences().all(|sentence| sentence.column(INPUTS[1]).all(|tag| tag == UNKNOWN)) {
            return Err(file.error("its column UPOS is empty; tag it first").into());
        }
        self.parse_all(&words, monitor)
    }

    /// The file's text with these trees in its columns HEAD and DEPREL.
    pub fn annotate(file: &TokenFile, trees: &[Tree<'_>]) -> String {
        let heads: Vec<String> = trees.iter().flatten().map(|(head, _)| head.to_string()).collect();
        let fields =
            heads.iter().zip(trees.iter().flatten()).flat_map(|(head, &(_, relation))| [head, relation]);
        file.with_replaced(&[HEAD, RELATION], fields)
    }

    /// Parses a file, and scores that against its trees.
    pub fn evaluate(&self, file: &TokenFile, monitor: &dyn Monitor) -> Result<ParseScores> {
        let (trees, mut right) = (self.parse_file(file, monitor)?, [0; 2]);
        for (tree, sentence) in trees.iter().zip(file.sentences()) {
            for (found, wanted) in
                tree.iter().zip(true_heads(&sentence)?.into_iter().zip(sentence.column(RELATION)))
            {
                right =
                    [right[0] + usize::from(found.0 == wanted.0), right[1] + usize::from(*found == wanted)];
            }
        }
        let [uas, las] = right.map(|count| count as f64 / file.num_tokens() as f64);
        Ok(ParseScores { uas, las, sentences: trees.len(), tokens: file.num_tokens() })
    }
}

impl Saved for Parser {
    fn to_file(&self) -> ModelFile {
        let mut file = ModelFile::new(TASK, &self.about);
        for (name, weights) in [("arc", &self.arcs), ("relation", &self.relations)] {
            let used = (0u32..).zip(weights).filter(|&(_, &weight)| weight != 0.0);
            let (places, values): (Vec<_>, Vec<_>) =
                used.map(|(place, &weight)| (place, weight as f32)).unzip();
            file.insert_list(&format!("{name}_places"), &places);
            file.insert_list(&format!("{name}_weights"), &values);
        }
        file
    }

    fn from_file(file: &ModelFile) -> Result<Self> {
        let about: About = file.header(TASK)?;
        let read = |name: &str, len: usize| {
            let (mut weights, values) = (vec![0.0; len], file.list::<f32>(&format!("{name}_weights"))?);
            for (place, value) in file.list::<u32>(&format!("{name}_places"))?.into_iter().zip(values) {
                *weights
                    .get_mut(place as usize)
                    .ok_or_else(|| Error::invalid("a weight's place is damaged"))? = value.into();
            }
            Ok::<_, Error>(weights)
        };
        ensure!(!about.relations.is_empty(), "the model has no relations");
        let relations = read("relation", Relations(about.relations.len()).num_weights())?;
        Ok(Self { about, arcs: read("arc", Arcs.num_weights())?, relations })
    }
}
