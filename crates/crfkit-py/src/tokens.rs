//! Reading the tokens of Python sentences.

use crfkit::tag::{Attributes, Describer};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyList, PyString};

/// A Python exception or a library error.
pub struct Failure(pub PyErr);

impl From<crfkit::Error> for Failure {
    fn from(error: crfkit::Error) -> Self {
        Self(crate::call::raise(error))
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

/// Puts the place before the message of an error of type or value.
pub fn located(py: Python<'_>, error: PyErr, place: impl std::fmt::Display) -> PyErr {
    let message = format!("{place}: {}", error.value(py));
    match () {
        () if error.is_instance_of::<PyTypeError>(py) => PyTypeError::new_err(message),
        () if error.is_instance_of::<PyValueError>(py) => PyValueError::new_err(message),
        () => error,
    }
}

/// Nesting beyond this is a structure that holds itself.
const MAX_DEPTH: usize = 16;

/// The items of a list or the like. A string is none.
pub fn items<'py>(object: &Bound<'py, PyAny>, what: &str) -> PyResult<Vec<Bound<'py, PyAny>>> {
    if let Ok(list) = object.cast::<PyList>() {
        return Ok(list.iter().collect());
    }
    let is_text = object.is_instance_of::<PyString>() || object.is_instance_of::<PyBytes>();
    match object.try_iter() {
        Ok(items) if !is_text && !object.is_instance_of::<PyDict>() => items.collect(),
        _ => Err(PyTypeError::new_err(format!("{what} is needed, not {}", object.get_type().name()?))),
    }
}

/// Adds what a value says under the names that lead to it. A string is one more name, and a number is the value.
/// The numbers of a list are named by their places.
fn add(attributes: &mut Attributes<'_>, names: &[&str], value: &Bound<'_, PyAny>) -> PyResult<()> {
    let mut under = |name: &str, value: Option<&Bound<'_, PyAny>>| {
        if names.len() >= MAX_DEPTH {
            return Err(PyValueError::new_err("the features are nested too deeply"));
        }
        let mut longer = [name; MAX_DEPTH];
        longer[..names.len()].copy_from_slice(names);
        let longer = &longer[..=names.len()];
        let Some(value) = value else {
            attributes.add_parts(longer, 1.0);
            return Ok(());
        };
        add(attributes, longer, value)
    };
    if let Ok(text) = value.cast::<PyString>() {
        return under(text.to_str()?, None);
    }
    if let Ok(dict) = value.cast::<PyDict>() {
        return dict.iter().try_for_each(|(name, value)| under(name.str()?.to_str()?, Some(&value)));
    }
    if value.is_none() {
        return Ok(());
    }
    if !value.is_instance_of::<PyFloat>()
        && !value.is_instance_of::<pyo3::types::PyInt>()
        && value.try_iter().is_ok()
    {
        for (place, item) in items(value, "a string, a number, a list or a dict")?.iter().enumerate() {
            match item.cast::<PyString>() {
                Ok(text) => under(text.to_str()?, None),
                Err(_) => under(&place.to_string(), Some(item)),
            }?;
        }
        return Ok(());
    }
    let number = value.extract::<f64>()? as f32;
    if !number.is_finite() {
        return Err(PyValueError::new_err(format!(
            "the feature {:?} is {number}; it must be finite",
            names.join(":")
        )));
    }
    attributes.add_parts(names, number);
    Ok(())
}

/// With a describer a token is a word or a list of columns. Without, it is a dict or a list of features.
pub fn describe(
    tokens: &[Bound<'_, PyAny>],
    describer: Option<&Describer>,
    attributes: &mut Attributes<'_>,
) -> Result<(), Failure> {
    let mut fields: Vec<PyBackedStr> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let mut read = || {
            let Some(wanted) = describer.map(Describer::num_columns) else {
                if !token.is_instance_of::<PyDict>() {
                    items(token, "a dict or a list of features (or a template, for words)")?;
                }
                return add(attributes, &[], token).map(|()| attributes.end_token());
            };
            let columns = if token.is_instance_of::<PyString>() {
                vec![token.clone()]
            } else {
                items(token, "a word or a list of columns")?
            };
            if columns.len() < wanted {
                return Err(PyValueError::new_err(format!(
                    "the template reads {wanted} columns, but there are {}",
                    columns.len()
                )));
            }
            columns[..wanted].iter().try_for_each(|column| column.extract().map(|field| fields.push(field)))
        };
        read().map_err(|error| located(token.py(), error, format_args!("token {index}")))?;
    }
    if let Some(describer) = describer {
        let columns = describer.num_columns();
        describer.describe(tokens.len(), |token, column| &fields[token * columns + column], attributes);
    }
    Ok(())
}
