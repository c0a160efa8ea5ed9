//! A sparse vector whose copies share their elements.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::sharing::make_mut;

/// Something that only grows, from its default.
pub(super) trait Lattice: Clone + Default {
    fn includes(&self, other: &Self) -> bool;
    fn join(&mut self, other: &Self);
}

/// The elements that have grown, sorted by their index.
#[derive(Clone, Debug, Default)]
pub(super) struct Sparse<T>(SmallVec<[(u32, Rc<T>); 2]>);

impl<T: Lattice> Sparse<T> {
    #[inline]
    fn position(&self, index: u32) -> Result<usize, usize> {
        // The indices of one block have no gaps.
        let guess = (self.0.first()).map_or(0, |it| index.wrapping_sub(it.0) as usize);
        match self.0.get(guess) {
            Some(found) if found.0 == index => Ok(guess),
            _ => self.0.binary_search_by_key(&index, |it| it.0),
        }
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&T> {
        self.position(index).ok().map(|at| &*self.0[at].1)
    }

    /// An element that the caller is about to make grow.
    #[inline]
    pub fn get_mut(&mut self, index: u32) -> &mut T {
        let at = self.position(index).unwrap_or_else(|at| {
            self.0.insert(at, (index, Rc::default()));
            at
        });
        make_mut(&mut self.0[at].1)
    }
}

impl<T: Lattice> Lattice for Sparse<T> {
    fn includes(&self, other: &Self) -> bool {
        let mut own = self.0.iter();
        self.0.len() >= other.0.len()
            && other.0.iter().all(|(index, theirs)| {
                own.find(|it| it.0 >= *index).is_some_and(|(found, own)| {
                    found == index && (Rc::ptr_eq(own, theirs) || own.includes(theirs))
                })
            })
    }

    fn join(&mut self, other: &Self) {
        for (index, theirs) in &other.0 {
            match self.position(*index) {
                Err(at) => self.0.insert(at, (*index, theirs.clone())),
                Ok(at) => {
                    let own = &mut self.0[at].1;
                    if Rc::ptr_eq(own, theirs) || theirs.includes(own) {
                        own.clone_from(theirs);
                    } else if !own.includes(theirs) {
                        make_mut(own).join(theirs);
                    }
                }
            }
        }
    }
}
