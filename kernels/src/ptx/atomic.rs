//! Atomics and fences with an explicit order and scope.
//!
//! Those of `core` will not do on a GPU: rustc drops the order of a read-modify-write, and offers
//! no choice of scope. On the host, where there is one scope, these are `core`'s, or loom's under
//! `cfg(loom)`.

#[cfg(not(loom))]
use core::sync::atomic as host;
#[cfg(loom)]
use loom::sync::atomic as host;

pub use core::sync::atomic::Ordering;

use super::{GlobalAddress, SM_90, asm};
use crate::scope::{Level, Scope};

// ANCHOR: atomic
/// The first expression on a GPU, and the second on the host.
macro_rules! gpu_or_host {
    ($gpu:expr, $host:expr) => {
        cfg_select! {
            // SAFETY: a fence, or an atomic access that its caller vouches for.
            target_arch = "nvptx64" => unsafe { $gpu },
            _ => $host,
        }
    };
}

macro_rules! atomic {
    ($name:ident, $int:ident, $sign:literal, $bits:literal, $reg:ident) => {
        /// An integer in shared or global memory. Unlike with `core`'s atomics, each access names
        /// the scope `S` of the threads for which it is atomic.
        ///
        /// # Safety
        /// On a GPU, an access needs the word to lie in global or shared memory (`ptx.atomic`), and
        /// `S` to include every thread whose access is not ordered with it (`race.scope`).
        ///
        /// # Panics
        /// On a GPU, an access panics if its order is `SeqCst` or one that `core` refuses too. So does
        /// one that acquires and gives no value.
        #[repr(transparent)]
        pub struct $name(host::$name);

        #[expect(clippy::missing_safety_doc, reason = "the type has it")]
        impl $name {
            /// A new integer.
            #[cfg(not(loom))]
            pub const fn new(value: $int) -> Self {
                Self(host::$name::new(value))
            }

            /// A new integer.
            #[cfg(loom)]
            pub fn new(value: $int) -> Self {
                Self(host::$name::new(value))
            }

            /// Reads the value.
            #[inline(always)]
            pub unsafe fn load<S: Scope>(&self, order: Ordering) -> $int {
                gpu_or_host!({
                    let value;
                    ordered!("ld", order in [Relaxed, Acquire], S,
                        concat!(".b", $bits, " {}, [{}];"), lateout($reg) value, in(reg64) self);
                    value
                }, self.0.load(order))
            }

            /// Writes `value`.
            #[inline(always)]
            pub unsafe fn store<S: Scope>(&self, value: $int, order: Ordering) {
                gpu_or_host!(
                    ordered!("st", order in [Relaxed, Release], S,
                        concat!(".b", $bits, " [{}], {};"), in(reg64) self, in($reg) value),
                    self.0.store(value, order))
            }
            // ANCHOR_END: atomic

            // ANCHOR: update
            /// Adds `value`, wrapping, and returns the old value.
            #[inline(always)]
            pub unsafe fn fetch_add<S: Scope>(&self, value: $int, order: Ordering) -> $int {
                gpu_or_host!({
                    let old;
                    ordered!("atom", order in [Relaxed, Acquire, Release, AcqRel], S,
                        concat!(".add.u", $bits, " {}, [{}], {};"),
                        lateout($reg) old, in(reg64) self, in($reg) value);
                    old
                }, self.0.fetch_add(value, order))
            }

            /// Adds `value`, wrapping. It reads nothing, so not even a fence makes it an acquire.
            #[inline(always)]
            pub unsafe fn add<S: Scope>(&self, value: $int, order: Ordering) {
                gpu_or_host!(
                    ordered!("red", order in [Relaxed, Release], S,
                        concat!(".add.u", $bits, " [{}], {};"), in(reg64) self, in($reg) value),
                    _ = self.0.fetch_add(value, order))
            }

            /// Writes `value`, and returns the old value.
            #[inline(always)]
            pub unsafe fn swap<S: Scope>(&self, value: $int, order: Ordering) -> $int {
                gpu_or_host!({
                    let old;
                    ordered!("atom", order in [Relaxed, Acquire, Release, AcqRel], S,
                        concat!(".exch.b", $bits, " {}, [{}], {};"),
                        lateout($reg) old, in(reg64) self, in($reg) value);
                    old
                }, self.0.swap(value, order))
            }

            /// Writes `new` if the value is `current`. A failure is relaxed.
            ///
            /// # Errors
            /// The value, if it is not `current`.
            #[inline(always)]
            pub unsafe fn compare_exchange<S: Scope>(
                &self, current: $int, new: $int, order: Ordering,
            ) -> Result<$int, $int> {
                gpu_or_host!({
                    let old;
                    ordered!("atom", order in [Relaxed, Acquire, Release, AcqRel], S,
                        concat!(".cas.b", $bits, " {}, [{}], {}, {};"),
                        lateout($reg) old, in(reg64) self, in($reg) current, in($reg) new);
                    if old == current { Ok(old) } else { Err(old) }
                }, self.0.compare_exchange(current, new, order, Ordering::Relaxed))
            }
            // ANCHOR_END: update

            // ANCHOR: extremes
            /// Keeps the lesser of the value and `value`, and returns the old value.
            #[inline(always)]
            pub unsafe fn fetch_min<S: Scope>(&self, value: $int, order: Ordering) -> $int {
                gpu_or_host!({
                    let old;
                    ordered!("atom", order in [Relaxed, Acquire, Release, AcqRel], S,
                        concat!(".min.", $sign, $bits, " {}, [{}], {};"),
                        lateout($reg) old, in(reg64) self, in($reg) value);
                    old
                }, self.0.fetch_min(value, order))
            }

            /// Keeps the greater of the value and `value`, and returns the old value.
            #[inline(always)]
            pub unsafe fn fetch_max<S: Scope>(&self, value: $int, order: Ordering) -> $int {
                gpu_or_host!({
                    let old;
                    ordered!("atom", order in [Relaxed, Acquire, Release, AcqRel], S,
                        concat!(".max.", $sign, $bits, " {}, [{}], {};"),
                        lateout($reg) old, in(reg64) self, in($reg) value);
                    old
                }, self.0.fetch_max(value, order))
            }
        }
    };
}

atomic!(AtomicU32, u32, "u", 32, reg32);
atomic!(AtomicU64, u64, "u", 64, reg64);
atomic!(AtomicI32, i32, "s", 32, reg32);
atomic!(AtomicI64, i64, "s", 64, reg64);
// ANCHOR_END: extremes

// ANCHOR: global
/// The same additions, by the instruction for global memory if the word is there. A generic one of
/// 64 bits waits to learn which space the word is in, even if it needs no result.
impl AtomicU64 {
    #[inline(always)]
    pub(crate) unsafe fn fetch_add_by_space<S: Scope>(&self, value: u64, order: Ordering) -> u64 {
        #[cfg(target_arch = "nvptx64")]
        if S::LEVEL == Level::Device && super::is_global(self) {
            let old;
            ordered!("atom", order in [Release, AcqRel], S, ".global.add.u64 {}, [{}], {};",
                lateout(reg64) old, in(reg64) GlobalAddress::of(self).0, in(reg64) value);
            return old;
        }
        self.fetch_add::<S>(value, order)
    }

    #[inline(always)]
    pub(crate) unsafe fn add_by_space<S: Scope>(&self, value: u64, order: Ordering) {
        #[cfg(target_arch = "nvptx64")]
        if S::LEVEL == Level::Device && super::is_global(self) {
            return ordered!("red", order in [Relaxed, Release], S, ".global.add.u64 [{}], {};",
                in(reg64) GlobalAddress::of(self).0, in(reg64) value);
        }
        self.add::<S>(value, order)
    }
}

/// For a word that is known to be in global memory, at device scope.
impl AtomicU32 {
    #[inline(always)]
    pub(crate) unsafe fn add_release_global(&self, value: u32) {
        asm!("red.release.gpu.global.add.u32 [{}], {};",
            in(reg64) GlobalAddress::of(self).0, in(reg32) value);
    }

    #[inline(always)]
    pub(crate) unsafe fn load_relaxed_global(&self) -> u32 {
        let value;
        asm!("ld.relaxed.gpu.global.b32 {}, [{}];",
            lateout(reg32) value, in(reg64) GlobalAddress::of(self).0);
        value
    }
}
// ANCHOR_END: global

// ANCHOR: float
macro_rules! float {
    ($name:ident, $float:ident, $bits:ident, $reg:ident) => {
        /// A float in shared or global memory, under the conditions of [`AtomicU32`].
        #[repr(transparent)]
        pub struct $name($bits);

        #[expect(clippy::missing_safety_doc, reason = "the type has it")]
        impl $name {
            /// A new float.
            #[cfg(not(loom))]
            pub const fn new(value: $float) -> Self {
                Self($bits::new(value.to_bits()))
            }

            /// Reads the value.
            #[inline(always)]
            pub unsafe fn load<S: Scope>(&self, order: Ordering) -> $float {
                $float::from_bits(self.0.load::<S>(order))
            }

            /// Writes `value`.
            #[inline(always)]
            pub unsafe fn store<S: Scope>(&self, value: $float, order: Ordering) {
                self.0.store::<S>(value.to_bits(), order)
            }

            /// Adds `value`, and returns the old value. In global memory a GPU takes a subnormal
            /// `f32` as zero.
            #[inline(always)]
            pub unsafe fn fetch_add<S: Scope>(&self, value: $float, order: Ordering) -> $float {
                gpu_or_host!({
                    let old;
                    ordered!("atom", order in [Relaxed, Acquire, Release, AcqRel], S,
                        concat!(".add.", stringify!($float), " {}, [{}], {};"),
                        lateout($reg) old, in(reg64) self, in($reg) value);
                    old
                }, {
                    let add = |old| Some(($float::from_bits(old) + value).to_bits());
                    let (Ok(old) | Err(old)) = self.0.0.fetch_update(order, Ordering::Relaxed, add);
                    $float::from_bits(old)
                })
            }
        }
    };
}

float!(AtomicF32, f32, AtomicU32, reg32);
float!(AtomicF64, f64, AtomicU64, reg64);
// ANCHOR_END: float

// ANCHOR: fence
/// Orders this thread's accesses for the threads of the scope `S`.
///
/// # Panics
/// If `order` is `Relaxed`.
#[inline(always)]
pub fn fence<S: Scope>(order: Ordering) {
    gpu_or_host!(
        match order {
            Ordering::Relaxed => panic!("there is no relaxed fence"),
            Ordering::SeqCst => scoped!("fence.sc", S, ";"),
            Ordering::Acquire if SM_90 => scoped!("fence.acquire", S, ";"),
            Ordering::Release if SM_90 => scoped!("fence.release", S, ";"),
            _ => scoped!("fence.acq_rel", S, ";"),
        },
        host::fence(order)
    )
}
// ANCHOR_END: fence
