//! How the rows of a file become features and labels.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::formats::{Libsvm, Table, canonical_label, read_libsvm};
use crate::structured::Features;
use crate::{Error, Result, ensure};

/// What the column of the labels is called, if it is not the last.
const LABEL_TITLES: [&str; 4] = ["label", "class", "target", "y"];

pub(super) enum File {
    Libsvm(Libsvm),
    Table(Table),
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(if Table::has_extension(path) {
            Self::Table(Table::read(path)?)
        } else {
            Self::Libsvm(read_libsvm(path)?)
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Values {
    /// They are standardised. A missing one is the mean.
    Numbers { mean: f64, deviation: f64 },
    /// Each of these, which are sorted, has a feature.
    Categories(Vec<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Column {
    name: String,
    place: usize,
    /// `None` for labels.
    values: Option<Values>,
}

/// What training has learned of a file's columns.
#[derive(Clone, Debug)]
pub(super) enum Columns {
    /// The indices that occur, in order, and the largest absolute value of each, which becomes 1.
    Libsvm(Vec<u32>, Vec<f32>),
    Table(Vec<Column>),
}

fn name(table: &Table, place: usize) -> String {
    table.header.as_ref().map_or_else(|| (place + 1).to_string(), |header| header[place].clone())
}

/// The place of the column with this name, in any case.
fn find(table: &Table, wanted: &str) -> Option<usize> {
    let names = || (0..table.num_columns()).map(|place| name(table, place));
    names()
        .position(|name| name == wanted)
        .or_else(|| names().position(|name| name.to_lowercase() == wanted.to_lowercase()))
}

fn number(table: &Table, row: usize, place: usize) -> Result<Option<f64>> {
    let parse = |cell: &str| {
        let fault = || {
            table.error(
                row,
                format!("column {} holds numbers, but here it has {cell:?}; write one within ±1e30, without units or separators of thousands", name(table, place)),
            )
        };
        table.number(cell).filter(|number| number.abs() <= 1e30).ok_or_else(fault)
    };
    Ok(table.cell(row, place).map(parse).transpose()?)
}

impl Values {
    /// A column holds numbers if most of its cells do, and then all must.
    fn of(table: &Table, place: usize) -> Result<Self> {
        let cells = || (0..table.num_rows()).filter_map(|row| table.cell(row, place));
        if 2 * cells().filter(|cell| table.is_numeric(cell)).count() <= cells().count() {
            return Ok(Self::Categories(
                cells().collect::<BTreeSet<_>>().into_iter().map(String::from).collect(),
            ));
        }
        let numbers = (0..table.num_rows()).filter_map(|row| number(table, row, place).transpose());
        let numbers = ndarray::Array1::from_vec(numbers.collect::<Result<_>>()?);
        let (mean, deviation) = (numbers.mean().unwrap_or(0.0), numbers.std(0.0));
        Ok(Self::Numbers {
            mean,
            deviation: if deviation > 1e-9 * mean.abs() { deviation } else { mean.abs().max(1.0) },
        })
    }
}

impl Columns {
    /// `labels` names the columns of the labels of a table, or gives their numbers from 1.
    pub fn of(file: &File, labels: &[String]) -> Result<Self> {
        let table = match file {
            File::Table(table) => table,
            File::Libsvm(Libsvm { entries, .. }) => {
                ensure!(labels.is_empty(), "a LIBSVM file has no columns of labels to name");
                let mut largest = rustc_hash::FxHashMap::default();
                entries.iter().for_each(|&(index, value)| {
                    _ = largest.entry(index).and_modify(|x| *x = value.abs().max(*x)).or_insert(value.abs())
                });
                let mut largest: Vec<(u32, f32)> =
                    largest.into_iter().filter(|&(_, value)| value > 0.0).collect();
                largest.sort_unstable_by_key(|entry| entry.0);
                let (indices, scales) = largest.into_iter().unzip();
                return Ok(Self::Libsvm(indices, scales));
            }
        };
        let width = table.num_columns();
        let place = |label: &String| {
            let numbered = label
                .parse::<usize>()
                .ok()
                .filter(|number| (1..=width).contains(number))
                .map(|number| number - 1);
            find(table, label)
                .or(numbered)
                .ok_or_else(|| Error::invalid(format!("there is no column {label:?}")))
        };
        let mut places = labels.iter().map(place).collect::<Result<Vec<_>>>()?;
        // A column without a name is an index, or the trace of a trailing separator.
        let is_used = |&place: &usize| {
            !name(table, place).is_empty()
                && (0..table.num_rows()).any(|row| table.cell(row, place).is_some())
        };
        if places.is_empty() {
            places.extend(
                LABEL_TITLES.iter().find_map(|title| find(table, title)).or((0..width).rfind(is_used)),
            );
        }
        let column = |place: usize| {
            let values = (!places.contains(&place)).then(|| Values::of(table, place)).transpose()?;
            let name = name(table, place);
            ensure!(find(table, &name) == Some(place), "two columns are named {name:?}");
            Ok(Column { name, place, values })
        };
        let columns = (0..width)
            .filter(|place| is_used(place) || places.contains(place))
            .map(column)
            .collect::<Result<Vec<_>>>()?;
        ensure!(columns.len() > places.len(), "it needs a column of features beside the labels");
        Ok(Self::Table(columns))
    }

    /// Where a column of the training file is. Without a header, the labels may have been left out.
    fn locate(columns: &[Column], column: &Column, table: &Table) -> Result<usize> {
        let labels = || columns.iter().filter(|other| other.values.is_none());
        let width = columns.last().map_or(0, |last| last.place + 1);
        let place = match &table.header {
            Some(_) => find(table, &column.name),
            None if table.num_columns() >= width => Some(column.place),
            None if table.num_columns() + labels().count() == width && column.values.is_some() => {
                Some(column.place - labels().filter(|label| label.place < column.place).count())
            }
            None => None,
        };
        place.ok_or_else(|| Error::invalid(format!("it lacks the column {:?}", column.name)))
    }

    pub fn features(&self, file: &File) -> Result<Features> {
        let (mut starts, mut indices, mut values, mut width) = (vec![0], Vec::new(), Vec::new(), 0);
        match (self, file) {
            (Self::Libsvm(known, scales), File::Libsvm(Libsvm { ends, entries, .. })) => {
                for (&start, &end) in [0].iter().chain(ends).zip(ends) {
                    for (index, value) in entries[start..end]
                        .iter()
                        .filter_map(|(index, x)| Some((known.binary_search(index).ok()?, x)))
                    {
                        indices.push(index as u32);
                        values.push(value / scales[index]);
                    }
                    starts.push(indices.len() as u32);
                }
                width = known.len();
            }
            (Self::Table(columns), File::Table(table)) => {
                let inputs = columns.iter().filter_map(|column| Some((column, column.values.as_ref()?)));
                let inputs = inputs
                    .map(|(column, kind)| Ok((Self::locate(columns, column, table)?, kind)))
                    .collect::<Result<Vec<_>>>()?;
                for row in 0..table.num_rows() {
                    width = 0;
                    for &(place, kind) in &inputs {
                        let (entry, count) = match kind {
                            Values::Numbers { mean, deviation } => {
                                (number(table, row, place)?.map(|x| (0, (x - mean) / deviation)), 1)
                            }
                            Values::Categories(names) => {
                                let found = table.cell(row, place).and_then(|cell| {
                                    names.binary_search_by(|name| name.as_str().cmp(cell)).ok()
                                });
                                (found.map(|index| (index, 1.0)), names.len())
                            }
                        };
                        indices.extend(entry.map(|(index, _)| (width + index) as u32));
                        values.extend(entry.map(|(_, value)| value as f32));
                        width += count;
                    }
                    starts.push(indices.len() as u32);
                }
            }
            (Self::Table(_), _) => {
                return Err(Error::invalid("the model was trained on a table, and this is none"));
            }
            (Self::Libsvm(..), _) => {
                return Err(Error::invalid("the model was trained on LIBSVM's format, not on a table"));
            }
        }
        Ok(Features::sparse(width, starts, indices, values)?)
    }

    /// The names of a table's columns of labels.
    pub fn label_names(&self) -> Vec<String> {
        let Self::Table(columns) = self else { return Vec::new() };
        columns.iter().filter(|column| column.values.is_none()).map(|column| column.name.clone()).collect()
    }

    /// The labels of each row. Several columns of labels say yes or no, and give their names.
    pub fn labels(&self, file: &File) -> Result<Vec<Vec<String>>> {
        let (columns, table) = match (self, file) {
            (Self::Table(columns), File::Table(table)) => (columns, table),
            (_, File::Libsvm(rows)) => return Ok(rows.labels.clone()),
            _ => return Ok(Vec::new()),
        };
        let (wanted, mut labels) =
            (columns.iter().filter(|column| column.values.is_none()), vec![Vec::new(); table.num_rows()]);
        let is_single = wanted.clone().count() == 1;
        for column in wanted {
            let place = Self::locate(columns, column, table)?;
            for (row, labels) in labels.iter_mut().enumerate() {
                let cell = table.cell(row, place).ok_or_else(|| {
                    table.error(row, format!("the label in column {} is missing", column.name))
                })?;
                let label = table
                    .number(cell)
                    .filter(|x| x.abs() < 1e15)
                    .map_or_else(|| cell.into(), |x| canonical_label(&x.to_string()));
                match label.to_lowercase().as_str() {
                    _ if is_single => labels.push(label),
                    "1" | "true" | "yes" => labels.push(column.name.clone()),
                    "0" | "-1" | "false" | "no" => {}
                    _ => {
                        return Err(table
                            .error(row, format!("column {} must say 0 or 1, not {cell:?}", column.name))
                            .into());
                    }
                }
            }
        }
        Ok(labels)
    }
}
