//@ arch: sm_90
//@ explore: block=2
//@ arg: u32:2
//@ arg: buffer:16384
// In each phase the block fetches the next 4 KiB tile, and works on the last one meanwhile.
use txbarrier::copy::{self, Aligned};
use txbarrier::{Barrier, Block, BlockBarrier, CompletionFunction, shared, thread};

type Quad = Aligned<[u32; 4]>;

const QUADS: u32 = 256;
/// The source has at most this many tiles, so it stays in the L2 cache.
const TILES: u32 = 256;
const ROUNDS_OF_WORK: u32 = 32;

shared! {
    static BARRIER: BlockBarrier<CountStep>;
    static STEPS: u32;
    #[align(128)]
    static STAGES: [[Quad; QUADS as usize]; 2];
}

fn work(mut hash: u32) -> u32 {
    for _ in 0..ROUNDS_OF_WORK {
        hash = (hash ^ hash >> 15).wrapping_mul(0x2c1b_3c6d);
    }
    hash
}

#[derive(Default)]
struct CountStep;

impl CompletionFunction for CountStep {
    fn complete(&mut self) {
        // SAFETY: one thread runs each step, between the arrivals and the waits.
        unsafe { *STEPS.as_ptr() += 1 }
    }
}

fn main(phases: u32, source: *mut Quad) {
    let (me, threads) = (thread::index(), thread::block_size());
    // SAFETY: a phase separates the copy into a stage from the reads of it, both ways.
    unsafe {
        for tile in 0..TILES.min(phases + 1) {
            let index = tile * QUADS + me;
            source.add(index as usize).write(Aligned([index; 4]));
        }
        if thread::is_first() {
            STEPS.write(0);
        }
        let barrier = Barrier::setup(&BARRIER, threads);
        let fetch = |tile: u32| {
            let from = source.add((tile % TILES * QUADS) as usize);
            let to = STAGES[tile % 2].as_ptr().cast();
            copy::memcpy_async_group(Block, to, from, QUADS as usize, barrier);
        };
        fetch(0);
        barrier.arrive_and_wait();

        let (mut hash, mut wrong) = (0, 0);
        for tile in 0..phases {
            fetch(tile + 1);
            let word = STAGES[tile % 2][me % QUADS].read()[0];
            wrong |= word ^ (tile % TILES * QUADS + me);
            hash = work(hash + word);
            barrier.arrive_and_wait();
        }
        assert_eq!(wrong, 0);
        assert_eq!(STEPS.read(), phases + 1);
        (*source.add(me as usize)).0[1] = hash;
    }
}
