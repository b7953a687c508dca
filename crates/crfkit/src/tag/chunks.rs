//! Chunks in the IOB and IOBES schemes, and scoring tags as conlleval does.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Result, ensure};

/// A label's place in its chunk, as `B`, `I`, `E`, `S` or `O`, and the chunk's type. BILOU reads as IOBES.
fn parse(label: &str) -> Option<(u8, &str)> {
    let (place, kind) = label.split_once(['-', '_']).unwrap_or((label, ""));
    match (place, label) {
        ("B" | "I" | "E" | "S", _) | (_, "O") => Some((place.as_bytes()[0], kind)),
        ("L", _) => Some((b'E', kind)),
        ("U", _) => Some((b'S', kind)),
        _ => None,
    }
}

/// The scheme of a set of labels.
#[derive(Clone, Copy)]
pub(super) struct Scheme {
    has_ends: bool,
}

impl Scheme {
    /// `None` unless all the labels belong to chunks.
    pub fn of<'a>(mut labels: impl Iterator<Item = &'a str>) -> Option<Self> {
        let has_ends =
            labels.try_fold(false, |has_ends, label| Some(has_ends | b"ES".contains(&parse(label)?.0)))?;
        Some(Self { has_ends })
    }

    /// Whether one label may follow another in IOB2 or IOBES. Outside the sentence the label is `O`.
    pub fn allows(self, before: &str, after: &str) -> bool {
        let [(before, old), (after, new)] = [before, after].map(|label| parse(label).unwrap_or((b'O', "")));
        let is_open = b"BI".contains(&before);
        if b"IE".contains(&after) { is_open && old == new } else { !(is_open && self.has_ends) }
    }

    /// The start, the end and the type of each chunk. If `strict`, those that break the scheme are left out.
    fn chunks(self, labels: &[impl AsRef<str>], strict: bool) -> Vec<(usize, usize, &str)> {
        let tags: Vec<_> = labels.iter().map(|label| parse(label.as_ref()).unwrap_or((b'O', ""))).collect();
        let (mut chunks, mut end) = (Vec::new(), 0);
        for run in tags.chunk_by(|a, b| b"BI".contains(&a.0) && b"IE".contains(&b.0) && a.1 == b.1) {
            end += run.len();
            let ((first, kind), last) = (run[0], run[run.len() - 1].0);
            let is_proper = b"BS".contains(&first) && (!self.has_ends || b"ES".contains(&last));
            chunks.extend((first != b'O' && (is_proper || !strict)).then_some((end - run.len(), end, kind)));
        }
        chunks
    }
}

/// How well chunks were found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ChunkScores {
    /// The share of the chunks found that are right.
    pub precision: f64,
    /// The share of the true chunks that were found.
    pub recall: f64,
    /// Their harmonic mean.
    pub f1: f64,
    /// The number of true chunks.
    pub chunks: usize,
}

impl ChunkScores {
    fn new([right, found, chunks]: [usize; 3]) -> Self {
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        Self {
            precision: share(right, found),
            recall: share(right, chunks),
            f1: share(2 * right, found + chunks),
            chunks,
        }
    }
}

/// How well tags agree with the truth.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TagScores {
    /// The share of the tokens that are right.
    pub accuracy: f64,
    /// As in [`ChunkScores`], over all types. `None` if the true labels are not those of chunks.
    pub f1: Option<f64>,
    /// Likewise.
    pub precision: Option<f64>,
    /// Likewise.
    pub recall: Option<f64>,
    /// Whether a chunk counted only if it kept to IOB2 or IOBES. conlleval is not strict.
    pub strict: bool,
    /// The number of sentences.
    pub sentences: usize,
    /// The number of tokens that have a true label.
    pub tokens: usize,
    /// The scores of each type of chunk.
    pub types: BTreeMap<String, ChunkScores>,
}

/// Scores sentences of labels. A true label of `_` is unknown: its token, and any chunk found on it, do not count.
pub fn score(
    truths: &[Vec<impl AsRef<str>>],
    guesses: &[Vec<impl AsRef<str>>],
    strict: bool,
) -> Result<TagScores> {
    ensure!(
        truths.len() == guesses.len(),
        "there are {} true sentences and {} tagged",
        truths.len(),
        guesses.len()
    );
    let known = || truths.iter().flatten().map(AsRef::as_ref).filter(|&label| label != super::UNKNOWN);
    let (scheme, tokens) = (Scheme::of(known()), known().count());
    ensure!(tokens > 0, "there are no true labels to score");
    let (mut right, mut counts) = (0, BTreeMap::<&str, [usize; 3]>::new());
    for (index, (truth, guess)) in truths.iter().zip(guesses).enumerate() {
        ensure!(
            truth.len() == guess.len(),
            "sentence {index} has {} labels for {} tokens",
            truth.len(),
            guess.len()
        );
        let is_known = |label: &dyn AsRef<str>| label.as_ref() != super::UNKNOWN;
        right += truth.iter().zip(guess).filter(|(a, b)| is_known(a) && a.as_ref() == b.as_ref()).count();
        let Some(scheme) = scheme else { continue };
        let wanted = scheme.chunks(truth, strict);
        wanted.iter().for_each(|chunk| counts.entry(chunk.2).or_default()[2] += 1);
        for chunk in scheme.chunks(guess, strict) {
            if truth[chunk.0..chunk.1].iter().all(|label| is_known(label)) {
                let [right, found, _] = counts.entry(chunk.2).or_default();
                (*right, *found) = (*right + usize::from(wanted.binary_search(&chunk).is_ok()), *found + 1);
            }
        }
    }
    let all =
        scheme.map(|_| ChunkScores::new([0, 1, 2].map(|k| counts.values().map(|counts| counts[k]).sum())));
    Ok(TagScores {
        accuracy: right as f64 / tokens as f64,
        f1: all.map(|all| all.f1),
        precision: all.map(|all| all.precision),
        recall: all.map(|all| all.recall),
        strict,
        sentences: truths.len(),
        tokens,
        types: counts.into_iter().map(|(kind, counts)| (kind.into(), ChunkScores::new(counts))).collect(),
    })
}
