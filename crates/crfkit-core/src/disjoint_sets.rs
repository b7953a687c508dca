//! Union-find.

/// A partition of `0..len`, in which each set is named by its least member.
pub(crate) struct DisjointSets(Vec<u32>);

impl DisjointSets {
    pub fn new(len: usize) -> Self {
        Self((0..len as u32).collect())
    }

    pub fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] as usize != member {
            self.0[member] = self.0[self.0[member] as usize];
            member = self.0[member] as usize;
        }
        member
    }

    pub fn join(&mut self, a: usize, b: usize) {
        if self.0[a] != self.0[b] {
            let (a, b) = (self.root(a), self.root(b));
            self.0[a.max(b)] = a.min(b) as u32;
        }
    }
}
