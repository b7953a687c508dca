//! Discrete energies, their minimisation and their marginals.

use std::path::PathBuf;

use crfkit::discrete::{self, Minimizer, Solver};
use crfkit::marginal::Marginalizer;
use crfkit::{Monitor, Neighbourhood, Pairwise, Silent, Solution, formats};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{raise, run};
use crate::energy::per_axis;

/// A job of linear time on an energy of at most this size ends sooner than threads start.
const INLINE_SIZE: usize = 8192;
/// So does any exact method on an energy with at most this many labellings, in bits.
const INLINE_BITS: f64 = 16.0;

type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
type Costs<'py> = PyReadonlyArrayDyn<'py, f64>;
type Labels<'py> = PyReadonlyArray1<'py, u32>;
/// The labels, the energy, the bound, the status and the solver's name.
type Answer<'py> = (Vector<'py, u32>, f64, f64, &'static str, &'static str);

fn answer(py: Python<'_>, solution: Solution<u32>) -> Answer<'_> {
    (
        solution.labels.into_pyarray(py),
        solution.energy,
        solution.lower_bound,
        solution.status.name(),
        solution.solver,
    )
}

/// A name with its truncation, or tables.
#[derive(FromPyObject)]
pub enum PairwiseArgument<'py> {
    Named(String, f64),
    Tables(Costs<'py>),
}

impl PairwiseArgument<'_> {
    fn get(&self) -> PyResult<Pairwise<'_>> {
        let found = match self {
            Self::Named(name, limit) => match name.as_str() {
                "potts" => return Ok(Pairwise::Potts),
                "linear" => return Ok(Pairwise::Linear(*limit)),
                "quadratic" => return Ok(Pairwise::Quadratic(*limit)),
                _ => format!("is {name:?}"),
            },
            Self::Tables(tables) => {
                let (tables, one) =
                    (tables.as_array(), tables.as_array().into_dimensionality().map(Pairwise::Table));
                match one.or_else(|_| tables.clone().into_dimensionality().map(Pairwise::Tables)) {
                    Ok(pairwise) => return Ok(pairwise),
                    Err(_) => format!("has shape {:?}", tables.shape()),
                }
            }
        };
        let wanted = "\"potts\", \"linear\", \"quadratic\", or an array of shape (L, L) or (E, L, L)";
        Err(PyValueError::new_err(format!("pairwise {found}, but must be {wanted}")))
    }
}

/// The Python half changes one only while it builds it.
#[pyclass(module = "crfkit._native")]
pub struct DiscreteEnergy(pub crfkit::DiscreteEnergy);

impl DiscreteEnergy {
    fn wrap(energy: Result<crfkit::DiscreteEnergy, impl Into<crfkit::Error>>) -> PyResult<Self> {
        energy.map(Self).map_err(raise)
    }

    fn call<T: Send>(
        &self,
        py: Python<'_>,
        threads: Option<usize>,
        is_quick: bool,
        job: impl FnOnce(&dyn Monitor) -> crfkit::Result<T> + Send,
    ) -> PyResult<T> {
        if is_quick && self.0.size() <= INLINE_SIZE {
            py.detach(|| job(&Silent)).map_err(raise)
        } else {
            run(py, threads, false, job)
        }
    }

    fn is_tiny(&self) -> bool {
        let bits = self.0.label_counts().take(64).map(|count| (count.max(2) as f64).log2());
        bits.sum::<f64>() <= INLINE_BITS && self.0.size() <= 256
    }
}

#[pymethods]
impl DiscreteEnergy {
    #[new]
    fn new(label_counts: Vec<usize>) -> PyResult<Self> {
        Self::wrap(crfkit::DiscreteEnergy::new(&label_counts))
    }

    #[staticmethod]
    fn independent(unary: Costs<'_>) -> PyResult<Self> {
        Self::wrap(crfkit::DiscreteEnergy::independent(unary.as_array()))
    }

    #[staticmethod]
    fn grid(
        unary: Costs<'_>,
        pairwise: PairwiseArgument<'_>,
        weights: Vec<Costs<'_>>,
        diagonals: bool,
    ) -> PyResult<Self> {
        let neighbourhood = if diagonals { Neighbourhood::Diagonals } else { Neighbourhood::Axes };
        Self::wrap(crfkit::DiscreteEnergy::grid(
            unary.as_array(),
            pairwise.get()?,
            per_axis(&weights),
            neighbourhood,
        ))
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, evidence: Option<PathBuf>) -> PyResult<Self> {
        run(py, Some(1), false, |_| Ok(Self(formats::read_energy(path, evidence.as_deref())?)))
    }

    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| formats::write_energy(path, &self.0)).map_err(raise)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        match postcard::from_bytes::<(&str, crfkit::DiscreteEnergy)>(bytes) {
            Ok((env!("CARGO_PKG_VERSION"), energy)) => Ok(Self(energy)),
            _ => Err(PyValueError::new_err(
                "this energy was pickled by another version; move it with write_energy",
            )),
        }
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        postcard::to_vec(&(env!("CARGO_PKG_VERSION"), &self.0))
            .map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn copy(&self) -> Self {
        Self(self.0.clone())
    }

    fn add_edges(
        &mut self,
        ends: Labels<'_>,
        pairwise: PairwiseArgument<'_>,
        weights: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<()> {
        self.0.add_edges(ends.as_slice()?.as_chunks().0, pairwise.get()?, weights.as_slice()?).map_err(raise)
    }

    fn add_factor(&mut self, scope: Vec<u32>, table: Costs<'_>) -> PyResult<()> {
        self.0.add_factor(&scope, table.as_array()).map_err(raise)
    }

    fn set_unary(&mut self, unary: Costs<'_>) -> PyResult<()> {
        self.0.set_unary(unary.as_array()).map_err(raise)
    }

    fn observe(&mut self, nodes: Labels<'_>, labels: Labels<'_>) -> PyResult<()> {
        let mut pairs = nodes.as_slice()?.iter().zip(labels.as_slice()?);
        pairs.try_for_each(|(&node, &label)| self.0.observe(node as usize, label as usize)).map_err(raise)
    }

    fn shape(&self) -> Vec<usize> {
        self.0.shape().to_vec()
    }

    fn label_counts<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        PyArray1::from_iter(py, self.0.label_counts().map(|count| count as i64))
    }

    fn unary<'py>(&self, py: Python<'py>) -> Vector<'py> {
        self.0.unary().to_pyarray(py)
    }

    fn edges<'py>(&self, py: Python<'py>) -> Vector<'py, u32> {
        self.0.edges().into_flattened().into_pyarray(py)
    }

    fn evaluate(&self, py: Python<'_>, labels: Labels<'_>) -> PyResult<f64> {
        let labels = labels.as_slice()?;
        self.call(py, Some(1), true, |_| Ok(self.0.evaluate(labels)?))
    }

    /// The answer, and the seconds, energy and bound of each step.
    fn minimize<'py>(
        &self,
        py: Python<'py>,
        settings: (String, Option<f64>, f64, Option<usize>, bool, u64),
        start: Option<Labels<'_>>,
        threads: Option<usize>,
    ) -> PyResult<(Answer<'py>, Vector<'py>)> {
        let (solver, time_limit, tolerance, max_iterations, polish, seed) = settings;
        let solver = solver.parse().map_err(raise)?;
        let minimizer = Minimizer { solver, time_limit, tolerance, max_iterations, polish, seed };
        let start = start.as_ref().map(|start| start.as_slice()).transpose()?;
        let is_quick = matches!(solver, Solver::Auto | Solver::Tree | Solver::GraphCut) && self.is_tiny();
        let traced =
            self.call(py, threads, is_quick, |monitor| Ok(minimizer.trace(&self.0, start, monitor)?))?;
        let steps = traced.history.iter().flat_map(|step| [step.seconds, step.energy, step.lower_bound]);
        Ok((answer(py, traced.solution), PyArray1::from_iter(py, steps)))
    }

    /// The answer, the flows, the residuals and the excess.
    fn graph_cut<'py>(
        &self,
        py: Python<'py>,
        flows: Option<PyReadonlyArray1<'_, f64>>,
        threads: Option<usize>,
    ) -> PyResult<(Answer<'py>, [Vector<'py>; 3])> {
        let flows = flows.as_ref().map(|flows| flows.as_slice()).transpose()?;
        let cut =
            self.call(py, threads, true, |monitor| Ok(discrete::graph_cut(&self.0, flows, monitor)?))?;
        let arrays = [cut.flows, cut.residuals.into_flattened(), cut.excess];
        Ok((answer(py, cut.solution), arrays.map(|array| array.into_pyarray(py))))
    }

    fn n_best<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        threads: Option<usize>,
    ) -> PyResult<Vec<(Vector<'py, u32>, f64)>> {
        let best = self.call(py, threads, false, |monitor| Ok(discrete::n_best(&self.0, count, monitor)?))?;
        Ok(best.into_iter().map(|(labels, energy)| (labels.into_pyarray(py), energy)).collect())
    }

    fn fuse<'py>(
        &self,
        py: Python<'py>,
        first: Labels<'_>,
        second: Labels<'_>,
        threads: Option<usize>,
    ) -> PyResult<Vector<'py, u32>> {
        let (first, second) = (first.as_slice()?, second.as_slice()?);
        Ok(self
            .call(py, threads, true, |monitor| Ok(discrete::fuse(&self.0, first, second, monitor)?))?
            .into_pyarray(py))
    }

    /// The probabilities and the means, the modes, log Z with its bounds, the status and the method's name.
    #[expect(clippy::type_complexity)]
    fn marginals<'py>(
        &self,
        py: Python<'py>,
        settings: (String, Option<f64>, Option<usize>, u64),
        threads: Option<usize>,
    ) -> PyResult<([Vector<'py>; 2], Vector<'py, u32>, [f64; 3], &'static str, &'static str)> {
        let (method, time_limit, max_iterations, seed) = settings;
        let marginalizer =
            Marginalizer { method: method.parse().map_err(raise)?, time_limit, max_iterations, seed };
        let is_quick = method == "auto" && time_limit.is_none() && self.is_tiny();
        let found =
            self.call(py, threads, is_quick, |monitor| Ok(marginalizer.marginals(&self.0, monitor)?))?;
        let (means, modes, [lower, upper]) =
            (found.means(), found.modes().into_pyarray(py), found.log_z_bounds);
        let arrays = [found.probabilities, means].map(|array| array.into_pyarray(py));
        Ok((arrays, modes, [found.log_z, lower, upper], found.status.name(), found.method))
    }
}
