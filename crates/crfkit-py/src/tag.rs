//! Taggers.

use std::path::PathBuf;

use crfkit::formats::{TokenFile, read_word_vectors};
use crfkit::tag::{self, Corpus, Decoding, Describer, TagSettings, Tagged, Template};
use crfkit::{Monitor, Silent};
use numpy::{IntoPyArray, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyList;
use serde_json::{Value, json};

use crate::call::{parse, raise, run};
use crate::saved::{Noted, saved_class};
use crate::tokens::{Failure, describe, items, located};

/// The labellings of a sentence, their energies, and any marginals.
type Tags<'py> = (Vec<Bound<'py, PyList>>, Vec<f64>, Option<Bound<'py, PyArray2<f64>>>);
type Weights<'a> = Vec<(&'a str, &'a str, f64)>;

/// A file, or sentences.
#[derive(FromPyObject)]
enum Text<'py> {
    File(PathBuf),
    Sentences(Vec<Bound<'py, PyAny>>),
}

#[derive(serde::Deserialize)]
struct Options {
    settings: TagSettings,
    template: Option<PathBuf>,
    embeddings: Option<PathBuf>,
    notes: Value,
}

fn add_sentences(
    corpus: &mut Corpus,
    sentences: &[Bound<'_, PyAny>],
    labels: &[Vec<Option<PyBackedStr>>],
) -> PyResult<()> {
    for (index, (sentence, labels)) in sentences.iter().zip(labels).enumerate() {
        sentence.py().check_signals()?;
        let mut push = || {
            let tokens = items(sentence, "a list of tokens")?;
            if tokens.len() != labels.len() {
                return Err(PyValueError::new_err(format!(
                    "there are {} labels for {} tokens",
                    labels.len(),
                    tokens.len()
                ))
                .into());
            }
            corpus.push(labels.iter().map(Option::as_deref), |describer, attributes| {
                describe(&tokens, describer, attributes)
            })
        };
        push().map_err(|Failure(error)| located(sentence.py(), error, format_args!("X[{index}]")))?;
    }
    Ok(())
}

saved_class! {
    pub struct Tagger(Noted<tag::Tagger>);

    #[staticmethod]
    fn fit(
        py: Python<'_>,
        text: Text<'_>,
        labels: Vec<Vec<Option<PyBackedStr>>>,
        options: &str,
        start: Option<&Self>,
        threads: Option<usize>,
        verbose: bool,
    ) -> PyResult<Self> {
        let Options { settings, template, embeddings, notes } = parse(options)?;
        let template = template.map(Template::open).transpose().map_err(raise)?;
        let vectors = py.detach(|| embeddings.map(read_word_vectors).transpose()).map_err(raise)?;
        let start = start.map(|start| &start.0.model);
        let model = match text {
            Text::File(path) => run(py, threads, verbose, |monitor| {
                let file = TokenFile::read(path, start.and_then(tag::Tagger::format))?;
                let mut corpus = match start {
                    Some(start) => Corpus::continuing(start),
                    None => Corpus::for_file(&file, template, vectors)?,
                };
                corpus.add_file(&file, settings.xpos, monitor)?;
                drop(file);
                corpus.train(&settings, monitor)
            }),
            Text::Sentences(sentences) => {
                let describer = template.map(|template| Describer::new(template, vectors)).transpose();
                let describer = describer.map_err(raise)?;
                let mut corpus = start.map_or_else(|| Corpus::new(describer), Corpus::continuing);
                add_sentences(&mut corpus, &sentences, &labels)?;
                run(py, threads, verbose, |monitor| corpus.train(&settings, monitor))
            }
        }?;
        Ok(Self(Noted { model, notes }))
    }

    /// `names` has the object that stands for each label. `allowed` has a sentence, a token and its labels.
    fn tag<'py>(
        &self,
        names: &Bound<'py, PyList>,
        text: Text<'py>,
        allowed: Vec<(usize, usize, Vec<String>)>,
        decoding: &str,
        threads: Option<usize>,
    ) -> PyResult<Vec<Tags<'py>>> {
        let (py, tagger, decoding) = (names.py(), &self.0.model, parse(decoding)?);
        let tagged = match text {
            Text::File(path) => run(py, threads, false, |monitor| {
                tagger.tag_file(&TokenFile::read(path, tagger.format())?, decoding, false, monitor)
            }),
            Text::Sentences(sentences) => self.tag_sentences(py, &sentences, &allowed, decoding, threads),
        }?;
        let names: Vec<_> = names.iter().collect();
        let list = |labels: Vec<u32>| PyList::new(py, labels.into_iter().map(|label| &names[label as usize]));
        let convert = |Tagged { labellings, energies, marginals }| {
            let lists = labellings.into_iter().map(list).collect::<PyResult<_>>()?;
            Ok((lists, energies, marginals.map(|marginals| marginals.into_pyarray(py))))
        };
        tagged.into_iter().map(convert).collect()
    }

    fn evaluate(&self, py: Python<'_>, path: PathBuf, strict: bool, threads: Option<usize>) -> PyResult<String> {
        run(py, threads, false, |monitor| {
            let file = TokenFile::read(path, self.0.model.format())?;
            Ok(json!(self.0.model.evaluate(&file, Decoding::default(), strict, monitor)?).to_string())
        })
    }

    #[staticmethod]
    fn score(truths: Vec<Vec<PyBackedStr>>, guesses: Vec<Vec<PyBackedStr>>, strict: bool) -> PyResult<String> {
        Ok(json!(tag::score(&truths, &guesses, strict).map_err(raise)?).to_string())
    }

    fn attributes(&self) -> Vec<&str> {
        self.0.model.attributes()
    }

    fn weights(&self, of_transitions: bool) -> Weights<'_> {
        if of_transitions { self.0.model.transition_weights() } else { self.0.model.state_weights() }
    }

    fn about(&self) -> String {
        let Noted { model, notes } = &self.0;
        let report = model.crf().report();
        let about = json!({
            "settings": model.settings(), "labels": model.labels(), "objective": model.objective(),
            "status": report.status, "gap": report.gap(), "passes": report.passes(), "notes": notes,
        });
        about.to_string()
    }
}

impl Tagger {
    fn tag_sentences(
        &self,
        py: Python<'_>,
        sentences: &[Bound<'_, PyAny>],
        allowed: &[(usize, usize, Vec<String>)],
        decoding: Decoding,
        threads: Option<usize>,
    ) -> PyResult<Vec<Tagged>> {
        let (tagger, mut encoded) = (&self.0.model, Vec::new());
        let mut encoder = tagger.encoder();
        for (index, sentence) in sentences.iter().enumerate() {
            py.check_signals()?;
            let encode = |describer: Option<&_>, attributes: &mut tag::Attributes<'_>| {
                describe(&items(sentence, "a list of tokens")?, describer, attributes)
            };
            encoded.push(
                encoder
                    .encode(encode)
                    .map_err(|Failure(error)| located(py, error, format_args!("X[{index}]")))?,
            );
        }
        for (index, token, labels) in allowed {
            let sentence =
                encoded.get_mut(*index).ok_or_else(|| PyValueError::new_err("allowed is longer than X"))?;
            tagger
                .allow(sentence, *token, labels.iter().map(String::as_str))
                .map_err(|error| raise(error.at(format_args!("allowed[{index}]"))))?;
        }
        // One plain sentence is tagged sooner than threads start.
        let is_quick =
            encoded.len() == 1 && allowed.is_empty() && decoding.runners_up == 0 && !decoding.well_formed;
        let job = |monitor: &dyn Monitor| tagger.tag(encoded, decoding, monitor);
        if is_quick { py.detach(|| job(&Silent)).map_err(raise) } else { run(py, threads, false, job) }
    }
}
