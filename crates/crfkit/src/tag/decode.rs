//! The best labels of sentences, under constraints, with their probabilities and runners-up.

use ndarray::Array2;
use rayon::prelude::*;

use super::Tagger;
use super::chunks::Scheme;
use crate::discrete::n_best;
use crate::marginal::Marginalizer;
use crate::structured::Input;
use crate::{DiscreteEnergy, Error, Monitor, Pairwise, Result, ensure};

/// What is wanted of tagging.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Decoding {
    /// How many more labellings than the best.
    pub runners_up: usize,
    /// Whether the probability of each label is wanted, given the constraints.
    pub marginals: bool,
    /// Whether the labels must keep to IOB2 or IOBES.
    pub well_formed: bool,
}

/// A sentence that is ready to be tagged.
pub struct Encoded {
    pub(super) input: Input,
    /// Tokens, each with the only labels that it may take.
    pub(super) allowed: Vec<(usize, Vec<u32>)>,
}

/// The tags of one sentence, as places in [`Tagger::labels`].
#[derive(Clone, Debug, PartialEq)]
pub struct Tagged {
    /// The best labelling, and then any runners-up. A short sentence may have fewer than were asked for.
    pub labellings: Vec<Vec<u32>>,
    /// The energy of each labelling, if there are runners-up or constraints.
    pub energies: Vec<f64>,
    /// The probability of each label at each token, if wanted.
    pub marginals: Option<Array2<f64>>,
}

impl Tagger {
    /// Lets a token take only these labels.
    pub fn allow<'a>(
        &self,
        sentence: &mut Encoded,
        token: usize,
        labels: impl IntoIterator<Item = &'a str>,
    ) -> Result<()> {
        let length = sentence.input.graph().num_nodes();
        ensure!(token < length, "there is no token {token} among {length}");
        let number = |label: &str| {
            let number = self.labels.iter().position(|known| known == label).map(|number| number as u32);
            number.ok_or_else(|| Error::invalid(format!("the model has no label {label:?}")))
        };
        sentence.allowed.push((token, labels.into_iter().map(number).collect::<Result<_>>()?));
        Ok(())
    }

    /// Tags sentences on the current rayon pool.
    pub fn tag(
        &self,
        sentences: Vec<Encoded>,
        decoding: Decoding,
        monitor: &dyn Monitor,
    ) -> Result<Vec<Tagged>> {
        self.tag_numbered(sentences, decoding, monitor, &|index, error| {
            error.at(format_args!("sentence {index}"))
        })
    }

    /// `locate` says in which sentence an error arose.
    pub(super) fn tag_numbered(
        &self,
        sentences: Vec<Encoded>,
        decoding: Decoding,
        monitor: &dyn Monitor,
        locate: &(dyn Fn(usize, Error) -> Error + Sync),
    ) -> Result<Vec<Tagged>> {
        let learner = self.settings.learner;
        ensure!(
            !decoding.marginals || learner.is_probabilistic(),
            "a model trained by {learner} gives no probabilities; train it by likelihood"
        );
        let scheme = Scheme::of(self.labels.iter().map(String::as_str)).filter(|_| decoding.well_formed);
        ensure!(scheme.is_some() == decoding.well_formed, "the labels are not those of IOB or IOBES chunks");
        if decoding.runners_up > 0
            || decoding.well_formed
            || sentences.iter().any(|each| !each.allowed.is_empty())
        {
            let search = |(index, sentence): (usize, &Encoded)| {
                self.search(sentence, scheme, decoding, monitor)
                    .map_err(|error| if error.is_cancelled() { error } else { locate(index, error) })
            };
            return sentences.par_iter().enumerate().map(search).collect::<Vec<_>>().into_iter().collect();
        }
        let inputs: Vec<Input> = sentences.into_iter().map(|sentence| sentence.input).collect();
        let mut marginals =
            if decoding.marginals { self.crf.marginals(&inputs, monitor)? } else { Vec::new() }.into_iter();
        let tagged =
            |labels| Tagged { labellings: vec![labels], energies: Vec::new(), marginals: marginals.next() };
        Ok(self.crf.predict(&inputs, monitor)?.into_iter().map(tagged).collect())
    }

    fn constrained(&self, sentence: &Encoded, scheme: Option<Scheme>) -> Result<DiscreteEnergy> {
        let (mut energy, labels) = (self.crf.energy(&sentence.input)?, &self.labels);
        let (cost, length) = (|allows: bool| if allows { 0.0 } else { f64::INFINITY }, energy.num_nodes());
        let mut limit = |token: usize, allows: &dyn Fn(usize) -> bool| {
            let costs: ndarray::Array1<f64> = (0..labels.len()).map(|label| cost(allows(label))).collect();
            energy.add_factor(&[token as u32], costs.view().into_dyn())
        };
        for (token, allowed) in &sentence.allowed {
            limit(*token, &|label| allowed.contains(&(label as u32)))?;
        }
        if let Some(scheme) = scheme.filter(|_| length > 0) {
            limit(0, &|label| scheme.allows("O", &labels[label]))?;
            limit(length - 1, &|label| scheme.allows(&labels[label], "O"))?;
            let table = Array2::from_shape_fn([labels.len(); 2], |(a, b)| {
                cost(scheme.allows(&labels[a], &labels[b]))
            });
            let edges: Vec<_> = (1..length as u32).map(|token| [token - 1, token]).collect();
            energy.add_edges(&edges, Pairwise::Table(table.view()), &vec![1.0; edges.len()])?;
        }
        Ok(energy)
    }

    fn search(
        &self,
        sentence: &Encoded,
        scheme: Option<Scheme>,
        decoding: Decoding,
        monitor: &dyn Monitor,
    ) -> Result<Tagged> {
        let energy = self.constrained(sentence, scheme)?;
        let (labellings, energies): (Vec<_>, _) =
            n_best(&energy, decoding.runners_up.saturating_add(1), monitor)?.into_iter().unzip();
        ensure!(!labellings.is_empty(), "no labelling meets the constraints");
        let marginals =
            decoding.marginals.then(|| Marginalizer::default().marginals(&energy, monitor)).transpose()?;
        let shape = (energy.num_nodes(), self.labels.len());
        let marginals = marginals
            .map(|all| Array2::from_shape_vec(shape, all.probabilities).expect("a row for each token"));
        Ok(Tagged { labellings, energies, marginals })
    }
}
