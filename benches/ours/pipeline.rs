//@ arch: sm_90
//@ explore: block=2
//@ arg: u32:640
//@ arg: buffer:10240
//@ arg: buffer:10240
// Copies a buffer through shared memory. It also fills and compares the buffers, for the peers too.
use txbarrier::copy::{self, Aligned};
use txbarrier::{Pipeline, shared, thread};

const FORM: u32 = 3;

type Quad = Aligned<[u32; 4]>;
type Tile = [Quad; QUADS as usize];

const QUADS: u32 = 128;
const STAGES: usize = 2;

shared! {
    #[align(128)]
    static PIPELINE: Pipeline<Tile, STAGES>;
}

/// The first thread fetches the block's run of tiles, and the last one stores them. With `prefetch`,
/// each fetch also asks for the tile that will take its stage next.
unsafe fn stream(quads: u32, from: *const Tile, to: *mut Tile, prefetch: bool) {
    let each = quads / QUADS / thread::grid_size();
    let tiles = thread::block_index() * each..(thread::block_index() + 1) * each;
    // SAFETY: there is one handle of each kind, and a stage is kept until its store has read it.
    unsafe {
        let pipeline = Pipeline::setup(&PIPELINE, 1, 1);
        if thread::index() == 0 {
            let mut producer = pipeline.producer();
            for tile in tiles.clone() {
                producer.acquire().fill(from.add(tile as usize));
                let next = tile + STAGES as u32;
                if prefetch && next < tiles.end {
                    copy::prefetch(from.add(next as usize));
                }
            }
        } else if thread::index() == thread::block_size() - 1 {
            let mut consumer = pipeline.consumer();
            for tile in tiles {
                let stage = consumer.wait();
                copy::store(to.add(tile as usize), &*stage, 1);
                copy::wait_stores_read::<0>();
            }
        }
    }
}

/// Calls `visit` with this thread's share of the indices, and the value that belongs at each.
fn each_quad(quads: u32, mut visit: impl FnMut(usize, Quad)) {
    let mut index = thread::block_index() * thread::block_size() + thread::index();
    while index < quads {
        let noise = (index + 1).wrapping_mul(0x9e37_79b9);
        let quad = [noise, !noise, noise.rotate_left(11), noise.swap_bytes()];
        visit(index as usize, Aligned(quad));
        index += thread::grid_size() * thread::block_size();
    }
}

fn main(quads: u32, from: *mut Quad, to: *mut Quad) {
    // SAFETY: both buffers hold `quads` values, and each step is over before the next.
    unsafe {
        let fill = || each_quad(quads, |index, quad| from.add(index).write(quad));
        let compare = || each_quad(quads, |index, quad| assert!(to.add(index).read() == quad));
        match FORM {
            0 => stream(quads, from.cast(), to.cast(), false),
            1 => fill(),
            2 => compare(),
            4 => stream(quads, from.cast(), to.cast(), true),
            // All three in one block, for the machine.
            _ => {
                fill();
                stream(quads, from.cast(), to.cast(), true);
                // Otherwise the kernel's end completes the stores, as it does the peers'.
                copy::wait_stores::<0>();
                thread::sync_block();
                compare();
            }
        }
    }
}
