//! Graphs with features, copied from arrays.

use std::collections::HashMap;
use std::sync::Arc;

use crfkit::structured::{EdgeFeatures, Features, Graph, Input};
use crfkit::{Neighbourhood, Result};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::call::raise;

type Indices<'py> = PyReadonlyArray1<'py, u32>;

pub enum Matrix<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
    /// The columns, and the three arrays of the CSR form.
    Sparse((usize, Indices<'py>, Indices<'py>, PyReadonlyArray1<'py, f32>)),
}

impl<'py> Matrix<'py> {
    /// It tests types by casting, since a failed extraction takes microseconds.
    fn of(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(if object.is_instance_of::<numpy::PyArray2<f64>>() {
            Self::Double(object.extract()?)
        } else if object.is_instance_of::<numpy::PyArray2<f32>>() {
            Self::Single(object.extract()?)
        } else {
            Self::Sparse(object.extract()?)
        })
    }

    fn copy(&self) -> Result<Features> {
        Ok(match self {
            Self::Double(matrix) => Features::dense(matrix.as_array()),
            Self::Single(matrix) => Features::dense(matrix.as_array()),
            Self::Sparse((columns, starts, indices, values)) => {
                let [starts, indices] = [starts, indices].map(|array| array.as_array().to_vec());
                Features::sparse(*columns, starts, indices, values.as_array().to_vec())
            }
        }?)
    }
}

fn graph(nodes: usize, ends: &Indices<'_>) -> Result<Arc<Graph>> {
    Ok(Arc::new(Graph::new(nodes, ends.as_array().to_vec().as_chunks().0.to_vec())?))
}

#[pyclass(module = "crfkit._native")]
#[derive(Default)]
pub struct Inputs {
    pub list: Vec<Input>,
    /// The grids so far, by shape and diagonals.
    grids: HashMap<(Vec<usize>, bool), Arc<Graph>>,
}

impl Inputs {
    fn push(
        &mut self,
        graph: Result<Arc<Graph>>,
        nodes: &Bound<'_, PyAny>,
        edges: Option<&Bound<'_, PyAny>>,
        plain: EdgeFeatures,
    ) -> PyResult<()> {
        let (nodes, edges) = (Matrix::of(nodes)?, edges.map(Matrix::of).transpose()?);
        let input = || -> Result<Input> {
            let edges = edges.map(|edges| edges.copy().map_err(|error| error.at("edges"))).transpose()?;
            Ok(Input::new(graph?, nodes.copy()?, edges.map_or(plain, EdgeFeatures::Given))?)
        };
        let input = input().map_err(|error| raise(error.at(format_args!("X[{}]", self.list.len()))))?;
        self.list.push(input);
        Ok(())
    }
}

#[pymethods]
impl Inputs {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// A chain is a grid with one axis.
    fn add_grid(
        &mut self,
        shape: Vec<usize>,
        diagonals: bool,
        directional: bool,
        nodes: &Bound<'_, PyAny>,
        edges: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let key = (shape, diagonals);
        let graph = self.grids.get(&key).cloned().map_or_else(
            || {
                let neighbourhood = if diagonals { Neighbourhood::Diagonals } else { Neighbourhood::Axes };
                let graph = Arc::new(Graph::grid(&key.0, neighbourhood)?);
                self.grids.insert(key.clone(), graph.clone());
                Ok(graph)
            },
            Ok,
        );
        self.push(
            graph,
            nodes,
            edges,
            if directional { EdgeFeatures::PerDirection } else { EdgeFeatures::Shared },
        )
    }

    fn add_graph(
        &mut self,
        count: usize,
        ends: Indices<'_>,
        nodes: &Bound<'_, PyAny>,
        edges: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        self.push(graph(count, &ends), nodes, edges, EdgeFeatures::Shared)
    }

    /// Inputs of `count` nodes whose edges have a table each: one for every row of the matrix, or one for it all.
    fn add_rows(
        &mut self,
        count: usize,
        ends: Indices<'_>,
        rows: &Bound<'_, PyAny>,
        pooled: bool,
    ) -> PyResult<()> {
        let features = Matrix::of(rows)?.copy().map_err(|error| raise(error.at("X")))?;
        let graph = graph(count, &ends).map_err(raise)?;
        let parts = if pooled {
            vec![features]
        } else {
            (0..features.num_rows()).map(|row| features.select(&[row])).collect()
        };
        for part in parts {
            self.list.push(Input::new(graph.clone(), part, EdgeFeatures::PerEdge).map_err(raise)?);
        }
        Ok(())
    }
}
