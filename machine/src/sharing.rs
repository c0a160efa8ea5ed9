//! Parts that the copies of a world share until one of them changes.

use std::rc::Rc;

/// [`Rc::make_mut`] for inner loops: the test is inlined, and the copy is not.
#[inline(always)]
pub(crate) fn make_mut<T: Clone>(shared: &mut Rc<T>) -> &mut T {
    #[cold]
    #[inline(never)]
    fn copy<T: Clone>(shared: &mut Rc<T>) -> &mut T {
        Rc::make_mut(shared)
    }
    match Rc::get_mut(shared) {
        Some(_) => Rc::get_mut(shared).expect("nothing shares it"),
        None => copy(shared),
    }
}
