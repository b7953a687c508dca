//! The maximum spanning arborescence of a complete graph (Chu and Liu, 1965; Edmonds, 1967), in quadratic time.

use ndarray::Array2;

/// The head of each node but 0, in the best tree from the root 0 in which the root has one child.
/// `scores[[dependent, head]]` is an arc's score.
pub(super) fn best_tree(mut scores: Array2<f64>) -> Vec<u32> {
    let nodes = scores.nrows();
    // A toll on the root's arcs that outweighs all else leaves as few of them as can be.
    let toll = 1.0 + 2.0 * nodes as f64 * scores.fold(0.0, |most: f64, score| most.max(score.abs()));
    scores.column_mut(0).mapv_inplace(|score| score - toll);
    // Each group of nodes has the row and the column of one member. `arcs` has the arc behind each entry.
    let mut arcs = Array2::from_shape_fn(scores.dim(), |(dependent, head)| [dependent, head]);
    let (mut is_alive, mut is_rooted) = (vec![true; nodes], vec![false; nodes]);
    // The groups form a tree of contractions. Each has the arc that it chose, and the cycle that took it in.
    let (mut groups, mut chosen, mut parents) =
        ((0..nodes).collect::<Vec<_>>(), vec![[0; 2]; nodes], vec![None; nodes]);
    is_rooted[0] = true;
    for start in 1..nodes {
        let mut path = Vec::from_iter((is_alive[start] && !is_rooted[start]).then_some(start));
        while let Some(&last) = path.last() {
            let heads = (0..nodes).filter(|&head| is_alive[head] && head != last);
            let head =
                heads.rev().max_by(|&a, &b| scores[[last, a]].total_cmp(&scores[[last, b]])).unwrap_or(0);
            let best = scores[[last, head]];
            scores.row_mut(last).mapv_inplace(|score| score - best);
            chosen[groups[last]] = arcs[[last, head]];
            if is_rooted[head] {
                path.drain(..).for_each(|node| is_rooted[node] = true);
            } else if let Some(place) = path.iter().position(|&node| node == head) {
                parents[groups[head]] = Some(chosen.len());
                for member in path.drain(place + 1..) {
                    (is_alive[member], parents[groups[member]]) = (false, Some(chosen.len()));
                    let entries = (0..nodes).flat_map(|other| {
                        [([head, other], [member, other]), ([other, head], [other, member])]
                    });
                    for (kept, merged) in entries {
                        if scores[merged] > scores[kept] {
                            (scores[kept], arcs[kept]) = (scores[merged], arcs[merged]);
                        }
                    }
                }
                groups[head] = chosen.len();
                chosen.push([0; 2]);
                parents.push(None);
            } else {
                path.push(head);
            }
        }
    }
    // From the last contraction back, each group's arc replaces those of the groups on the way to its dependent.
    let (mut heads, mut is_replaced) = (vec![0; nodes], vec![false; chosen.len()]);
    for group in (1..chosen.len()).rev() {
        let [dependent, head] = chosen[group];
        if !is_replaced[group] {
            heads[dependent] = head as u32;
            let inner = std::iter::successors(Some(dependent), |&member| parents[member]);
            inner.take_while(|&member| member != group).for_each(|member| is_replaced[member] = true);
        }
    }
    heads.split_off(1)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_best_tree_matches_enumeration() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for case in 0..300u32 {
            let words = 1 + case % 5;
            // Half the cases have many ties.
            let score = || {
                if case % 2 == 0 { random.random_range(-1.0..1.0) } else { random.random_range(0..3).into() }
            };
            let scores = Array2::from_shape_simple_fn([words as usize + 1; 2], score);
            let is_tree = |heads: &Vec<u32>| {
                let climb = |word: u32| {
                    (0..words).fold(word, |at, _| if at == 0 { 0 } else { heads[at as usize - 1] })
                };
                heads.iter().filter(|&&head| head == 0).count() == 1
                    && (1..=words).all(|word| climb(word) == 0)
            };
            let total = |heads: Vec<u32>| {
                (1..).zip(heads).map(|(word, head)| scores[[word, head as usize]]).sum::<f64>()
            };
            let heads =
                |index: u32| (0..words).map(|word| index / (words + 1).pow(word) % (words + 1)).collect();
            let best =
                (0..(words + 1).pow(words)).map(heads).filter(is_tree).map(total).fold(f64::MIN, f64::max);
            let found = best_tree(scores.clone());
            assert!(is_tree(&found) && (total(found) - best).abs() < 1e-9, "case {case}");
        }
    }
}
