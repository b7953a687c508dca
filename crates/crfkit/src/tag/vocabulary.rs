//! The attributes that a tagger knows, and turning a sentence's attributes into features.

use std::fmt::{Display, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::keys::{join, key};
use crate::structured::{EdgeFeatures, Features, Graph, Input};
use crate::{Result, ensure};

/// Chains of up to this length share their graph.
const MAX_SHARED: usize = 256;

#[derive(Clone, Debug, Default)]
pub(super) struct Vocabulary {
    numbers: FxHashMap<u64, u32>,
    pub keys: Vec<u64>,
    /// Each name, followed by a NUL. They serve only to be shown.
    pub names: String,
}

impl Vocabulary {
    pub fn new(keys: Vec<u64>, names: String) -> Result<Self> {
        ensure!(names.split_terminator('\0').count() == keys.len(), "the attributes' names are damaged");
        Ok(Self { numbers: keys.iter().copied().zip(0..).collect(), keys, names })
    }

    pub fn names(&self) -> Vec<&str> {
        self.names.split_terminator('\0').collect()
    }

    /// The attributes at these places, in this order.
    pub fn select(&self, order: &[u32]) -> Result<Self> {
        let (names, keys) = (self.names(), order.iter().map(|&old| self.keys[old as usize]).collect());
        Self::new(keys, order.iter().flat_map(|&old| [names[old as usize], "\0"]).collect())
    }

    fn learn(&mut self, key: u64, name: impl Display) -> u32 {
        *self.numbers.entry(key).or_insert_with(|| {
            let start = self.names.len();
            _ = write!(self.names, "{name}");
            if self.names[start..].contains('\0') {
                let shown = self.names.split_off(start).replace('\0', " ");
                self.names += &shown;
            }
            self.names.push('\0');
            self.keys.push(key);
            self.keys.len() as u32 - 1
        })
    }
}

pub(super) enum Access<'a> {
    Learning(&'a mut Vocabulary),
    Known(&'a Vocabulary),
}

/// The attributes of one sentence, as the rows of a sparse matrix.
pub(super) struct Rows {
    pub starts: Vec<u32>,
    pub numbers: Vec<u32>,
    pub values: Vec<f32>,
}

/// Takes the attributes of a sentence, token by token. Those that a trained tagger does not know are dropped.
pub struct Attributes<'a> {
    access: Access<'a>,
    /// For a trained tagger the numbers stay empty, and the starts count keys, until the end.
    rows: Rows,
    keys: Vec<u64>,
}

impl<'a> Attributes<'a> {
    pub(super) fn new(access: Access<'a>) -> Self {
        let rows = Rows { starts: vec![0], numbers: Vec::new(), values: Vec::with_capacity(1024) };
        Self { access, rows, keys: Vec::with_capacity(1024) }
    }

    pub(super) fn finish(self) -> Rows {
        let Self { access: Access::Known(vocabulary), mut rows, keys } = self else { return self.rows };
        // Looking all keys up in one tight loop lets their cache misses overlap.
        rows.numbers.extend(keys.iter().map(|key| vocabulary.numbers.get(key).copied().unwrap_or(u32::MAX)));
        let (mut read, mut written) = (0, 0);
        for end in &mut rows.starts[1..] {
            for entry in read..*end as usize {
                (rows.numbers[written], rows.values[written]) = (rows.numbers[entry], rows.values[entry]);
                written += usize::from(rows.numbers[entry] != u32::MAX);
            }
            read = std::mem::replace(end, written as u32) as usize;
        }
        rows.numbers.truncate(written);
        rows.values.truncate(written);
        rows
    }

    /// Gives the current token an attribute with a value.
    pub fn add(&mut self, name: &str, value: f32) {
        self.add_keyed(key(name), name, value);
    }

    /// The same for an attribute in parts, such as `word` and `the`. No other parts make the same attribute.
    pub fn add_parts(&mut self, parts: &[&str], value: f32) {
        let name = std::fmt::from_fn(|formatter| formatter.write_str(&parts.join(":")));
        self.add_keyed(parts.iter().map(|part| key(part)).reduce(join).unwrap_or(0), name, value);
    }

    #[inline(always)]
    pub(super) fn add_keyed(&mut self, key: u64, name: impl Display, value: f32) {
        match &mut self.access {
            _ if value == 0.0 => return,
            Access::Learning(vocabulary) => self.rows.numbers.push(vocabulary.learn(key, name)),
            Access::Known(_) => self.keys.push(key),
        }
        self.rows.values.push(value);
    }

    /// Ends the current token.
    pub fn end_token(&mut self) {
        self.rows.starts.push(self.rows.values.len() as u32);
    }
}

/// Makes the inputs of chains.
pub(super) struct Chains {
    has_edges: bool,
    graphs: Vec<Option<Arc<Graph>>>,
}

impl Chains {
    pub fn new(has_edges: bool) -> Self {
        Self { has_edges, graphs: vec![None; MAX_SHARED] }
    }

    pub fn input(&mut self, rows: Rows, attributes: usize) -> Result<Input> {
        let (length, mut own) = (rows.starts.len() - 1, None);
        let graph = match self.graphs.get_mut(length).unwrap_or(&mut own) {
            Some(graph) => graph,
            empty if self.has_edges => empty.insert(Arc::new(Graph::chain(length)?)),
            empty => empty.insert(Arc::new(Graph::new(length, Vec::new())?)),
        };
        let features = Features::sparse(attributes, rows.starts, rows.numbers, rows.values)?;
        Ok(Input::new(graph.clone(), features, EdgeFeatures::Shared)?)
    }
}
