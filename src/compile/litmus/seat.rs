//! A thread's place in a launch of many instances of a litmus test.
//!
//! This is device code. The tool appends it to the example, as a module under `THREADS`, `WORDS`
//! and `CELL_BYTES`.

use txbarrier::ptx::atomic::AtomicU32;
use txbarrier::ptx::atomic::Ordering::{Acquire, Release};
use txbarrier::ptx::nanosleep;
use txbarrier::scope::Level;
use txbarrier::{Barrier, InGlobal, Scope, Storage, thread};

use super::{CELL_BYTES, THREADS, WORDS};

pub struct Seat {
    /// Which of the test's threads this is.
    pub me: u32,
    instance: u32,
    cells: *mut u8,
    launch: u32,
}

impl Seat {
    /// Neighbouring threads play the same part, each in an instance of its own.
    #[inline(always)]
    pub fn find<S: Scope>(cells: *mut u8, launch: u32) -> Self {
        let (block, index, size) = (thread::block_index(), thread::index(), thread::block_size());
        let (part, instance) = if S::LEVEL == Level::Block {
            let lanes = size / THREADS;
            (index / lanes, block * lanes + index % lanes)
        } else {
            (block % THREADS, block / THREADS * size + index)
        };
        Self {
            // Earlier blocks start sooner, so each part takes its turn to be first.
            me: (part + launch) % THREADS,
            instance,
            cells,
            launch,
        }
    }

    /// Each launch scatters each cell in another way. Accesses pass each other when they go to
    /// different parts of the memory system.
    #[inline(always)]
    fn cell<T>(&self, number: u32) -> *mut T {
        let instances = thread::grid_size() * thread::block_size() / THREADS;
        let odd = (2 * (self.launch / THREADS) + 1) * 40_503u32.wrapping_pow(number);
        let place = (self.instance * odd) & (instances - 1);
        let offset = (number * instances + place) * CELL_BYTES;
        self.cells.wrapping_add(offset as usize).cast()
    }

    #[inline(always)]
    pub unsafe fn words<'a, const N: usize>(&self) -> [&'a AtomicU32; N] {
        const { assert!(N as u32 <= WORDS, "a litmus test has at most four words") };
        // SAFETY: the cells are zeroed, and outlive the kernel.
        core::array::from_fn(|number| unsafe { &*self.cell(number as u32) })
    }

    /// A barrier that the first `count` threads may use.
    #[inline(always)]
    pub unsafe fn barrier<'a, S: Scope>(&self, count: u32) -> &'a Barrier<S, InGlobal>
    where
        InGlobal: Storage<S>,
    {
        const { assert!(size_of::<Barrier<S, InGlobal>>() as u32 <= CELL_BYTES) };
        let place = self.cell(WORDS);
        // SAFETY: both cells are this instance's, and the users wait for the initialisation.
        unsafe {
            let is_ready: &AtomicU32 = &*self.cell(WORDS + 1);
            if self.me == 0 {
                Barrier::init(place, count);
                is_ready.store::<S>(1, Release);
            } else if self.me < count {
                while is_ready.load::<S>(Acquire) == 0 {}
            }
            &*place
        }
    }

    /// In half of the launches, each warp starts up to 8 µs late. Without that, a reader is
    /// nearly always done before a release has reached memory.
    #[inline(always)]
    pub fn dawdle(&self) {
        if self.launch / THREADS % 2 == 1 {
            let warp = (self.instance / thread::WARP_SIZE + self.launch) * THREADS + self.me;
            nanosleep(warp.wrapping_pow(2) * 0x9e37_79b9 >> 19);
        }
    }

    /// The outcomes start as zeroes, so a thread writes only the values that it has set.
    #[inline(always)]
    pub unsafe fn report<const N: usize>(&self, values: [u32; N], outcomes: *mut u32) {
        for (index, value) in values.into_iter().enumerate() {
            if value != 0 {
                // SAFETY: each instance has `N` words.
                unsafe {
                    outcomes
                        .add(self.instance as usize * N + index)
                        .write(value)
                };
            }
        }
    }
}
