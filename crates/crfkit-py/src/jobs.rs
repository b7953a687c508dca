//! The parser and the classifier of files. Their results travel as JSON.

use std::path::PathBuf;

use crfkit::formats::{TokenFile, TokenFormat};
use crfkit::{classify, parse};
use pyo3::prelude::*;
use serde_json::json;

use crate::call::{self, run};
use crate::saved::saved_class;

/// The labels of each row, and any scores.
type Rows<'a> = (Vec<Vec<&'a str>>, Option<Vec<f64>>);

fn conllu(path: PathBuf) -> crfkit::Result<TokenFile> {
    Ok(TokenFile::read(path, Some(TokenFormat::Conllu))?)
}

saved_class! {
    pub struct Parser(parse::Parser);

    #[staticmethod]
    fn fit(py: Python<'_>, path: PathBuf, settings: &str, threads: Option<usize>, verbose: bool) -> PyResult<Self> {
        let settings = call::parse(settings)?;
        run(py, threads, verbose, |monitor| parse::Parser::train(&[conllu(path)?], &settings, monitor)).map(Self)
    }

    fn predict(&self, py: Python<'_>, path: PathBuf, threads: Option<usize>) -> PyResult<Vec<parse::Tree<'_>>> {
        run(py, threads, false, |monitor| self.0.parse_file(&conllu(path)?, monitor))
    }

    fn parse(&self, py: Python<'_>, sentences: Vec<Vec<[String; 3]>>, threads: Option<usize>) -> PyResult<Vec<parse::Tree<'_>>> {
        run(py, threads, false, |monitor| self.0.parse(&sentences, monitor))
    }

    fn evaluate(&self, py: Python<'_>, path: PathBuf, threads: Option<usize>) -> PyResult<String> {
        run(py, threads, false, |monitor| Ok(json!(self.0.evaluate(&conllu(path)?, monitor)?).to_string()))
    }

    fn about(&self) -> String {
        json!({"settings": self.0.settings()}).to_string()
    }
}

saved_class! {
    pub struct FileClassifier(classify::Classifier);

    #[staticmethod]
    fn fit(py: Python<'_>, path: PathBuf, settings: &str, threads: Option<usize>, verbose: bool) -> PyResult<Self> {
        let settings = call::parse(settings)?;
        run(py, threads, verbose, |monitor| classify::Classifier::train(path, &settings, monitor)).map(Self)
    }

    fn predict(&self, py: Python<'_>, path: PathBuf, threads: Option<usize>) -> PyResult<Rows<'_>> {
        run(py, threads, false, |monitor| self.0.predict(path, monitor)).map(|rows| (rows.labels, rows.scores))
    }

    fn evaluate(&self, py: Python<'_>, path: PathBuf, threads: Option<usize>) -> PyResult<String> {
        run(py, threads, false, |monitor| Ok(json!(self.0.evaluate(path, monitor)?).to_string()))
    }

    fn about(&self) -> String {
        let (settings, classes, c) = (self.0.settings(), self.0.classes(), self.0.crf().training().c);
        json!({"settings": settings, "classes": classes, "is_multilabel": self.0.is_multilabel(), "c": c}).to_string()
    }
}
