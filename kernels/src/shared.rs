//! A block's shared variables.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::ops::{Deref, Index};

use crate::checked::require;
use crate::ptx::{SharedAddress, assume_shared, special};

// ANCHOR: place
/// Room for a `T` in this block's shared memory.
///
/// Like [`Cell`](core::cell::Cell) it is a place, used through shared references. Unlike one it
/// starts uninitialised, and every thread of the block sees it. A `&Shared<T>` is not `Send`, so it
/// is proof at compile time that the storage is the caller's own block's.
#[repr(transparent)]
pub struct Shared<T>(UnsafeCell<MaybeUninit<T>>);

impl<T> Shared<T> {
    /// The place that `pointer` points to.
    ///
    /// # Safety
    /// It is aligned room for a `T` in this block's shared memory (`ub.out-of-bounds`).
    #[inline(always)]
    pub unsafe fn from_ptr<'a>(pointer: *mut T) -> &'a Self {
        // SAFETY: `Shared<T>` has the layout of `T`, and is valid whatever its bytes are.
        unsafe { &*pointer.cast() }
    }

    /// A generic pointer to the place.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut T {
        self.0.get().cast()
    }

    /// Its address in the shared state space.
    #[inline(always)]
    pub fn address(&self) -> SharedAddress {
        SharedAddress::of(self)
    }

    /// Reads the value.
    ///
    /// # Safety
    /// It has been written, and every write is ordered with this read (`race.unordered`). If another
    /// thread wrote it, the value refers only to what this thread may use (`ptx.portable`).
    #[inline(always)]
    pub unsafe fn read(&self) -> T
    where
        T: Copy,
    {
        // SAFETY: the caller's promise.
        unsafe { self.as_ptr().read() }
    }

    /// Writes `value`, without dropping the old one.
    ///
    /// # Safety
    /// Every other access is ordered with this write (`race.unordered`), and no live barrier is
    /// here (`ub.live-access`).
    #[inline(always)]
    pub unsafe fn write(&self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.as_ptr().write(value) }
    }
}
// ANCHOR_END: place

// ANCHOR: parts
impl<T, const N: usize> Index<u32> for Shared<[T; N]> {
    type Output = Shared<T>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: u32) -> &Shared<T> {
        assert!((index as usize) < N, "index past the end of a shared array");
        // SAFETY: the element lies inside this array.
        unsafe { Shared::from_ptr(self.as_ptr().cast::<T>().add(index as usize)) }
    }
}

/// The place of one field of a shared struct: `field!(place, Type, name)`.
///
/// ```ignore
/// struct Layout { total: f32, rows: [f32; 1024] }
/// shared! { extern static MEMORY: Layout; }
///
/// let rows: &Shared<[f32; 1024]> = field!(MEMORY, Layout, rows);
/// ```
#[macro_export]
macro_rules! field {
    ($place:expr, $type:ty, $name:tt) => {{
        let place = &$place;
        let place: &$crate::Shared<$type> = place;
        let offset = ::core::mem::offset_of!($type, $name);
        // It only names the field's type. The reference refuses a packed field, and is `mut` so that
        // no lifetime in that type can shrink.
        let select = |whole: &mut $type| ::core::ptr::from_mut(&mut whole.$name);
        // SAFETY: the offset and the type are those of one aligned field.
        unsafe { place.field(offset, select) }
    }};
}

impl<T> Shared<T> {
    /// # Safety
    /// An aligned `U` lies at `offset` in a `T`.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn field<U>(&self, offset: usize, _: impl Fn(&mut T) -> *mut U) -> &Shared<U> {
        // SAFETY: the caller's promise.
        unsafe { Shared::from_ptr(self.as_ptr().byte_add(offset).cast()) }
    }
}
// ANCHOR_END: parts

// ANCHOR: variable
/// The type of a static that [`shared!`](crate::shared!) declares. In each block it dereferences to
/// that block's [`Shared<T>`].
pub struct SharedStatic<T> {
    locate: fn() -> *mut T,
    dynamic: bool,
}

impl<T> SharedStatic<T> {
    /// # Safety
    /// `locate` returns a pointer one byte into a shared variable of this size and alignment.
    #[doc(hidden)]
    pub const unsafe fn new(
        size: usize,
        align: usize,
        dynamic: bool,
        locate: fn() -> *mut T,
    ) -> Self {
        assert!(
            size_of::<T>() <= size && align_of::<T>() <= align,
            "ptx.shared: the type means something else at module level"
        );
        assert!(align <= 1024, "ptx.shared: the greatest alignment is 1,024");
        Self { locate, dynamic }
    }
}

impl<T> Deref for SharedStatic<T> {
    type Target = Shared<T>;

    #[inline(always)]
    #[track_caller]
    fn deref(&self) -> &Shared<T> {
        require!(
            !self.dynamic || size_of::<T>() <= special::dynamic_smem_size() as usize,
            "ub.out-of-bounds: the launch gives too little dynamic shared memory"
        );
        // LLVM applies the hint only across an offset, so `locate` leaves one to take off.
        // SAFETY: promised to `new`.
        unsafe { Shared::from_ptr(assume_shared((self.locate)()).wrapping_byte_sub(1)) }
    }
}
// ANCHOR_END: variable
