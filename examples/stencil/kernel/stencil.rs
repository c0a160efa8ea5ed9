//! Jacobi iteration in one launch: each step makes every cell the mean of its four neighbours.

mod tile;

use tile::{BOX, HALO, TILE};
use txbarrier::tensor::{AlignedBox, TensorMap};
use txbarrier::thread::{self, WARP_SIZE};
use txbarrier::{GridBarrier, Pipeline, shared};

type Cells = [[f32; BOX[0]]; BOX[1]];

static BETWEEN_STEPS: GridBarrier = GridBarrier::new();

shared! { extern static RING: Pipeline<AlignedBox<Cells>, 3>; }

// ANCHOR: kernel
/// Even steps read the first image and write the second, and odd ones go back.
///
/// # Safety
/// Each map describes its image, of `width` by `height` cells, with a box of `BOX`. The launch is
/// cooperative, and its blocks have more than one warp and `RING_BYTES` of dynamic shared memory. The
/// images do not overlap, and no two launches do.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn stencil(
    first_map: *const TensorMap<Cells, 2>,
    second_map: *const TensorMap<Cells, 2>,
    first: *mut f32,
    second: *mut f32,
    width: u32,
    height: u32,
    steps: u32,
) {
    let size = [width as usize, height as usize];
    // SAFETY: thread 0 is the producer and the later warps are the consumers, who wait for every
    // copy. A step writes only the image that it does not read, and the grid syncs after it.
    unsafe {
        let ring = Pipeline::setup(&RING, 1, thread::block_size() - WARP_SIZE);
        let mut producer = (thread::index() == 0).then(|| ring.producer());
        let mut consumer = (thread::warp() > 0).then(|| ring.consumer());
        let mut grid = BETWEEN_STEPS.join();
        for step in 0..steps {
            let (from, to) = match step % 2 {
                0 => (first_map, second),
                _ => (second_map, first),
            };
            if let Some(producer) = &mut producer {
                let map = TensorMap::acquire(from);
                for [x, y] in own_tiles(size) {
                    // What lies outside the image arrives as zero, which is the boundary condition.
                    let corner = [x as i32 - HALO[0] as i32, y as i32 - HALO[1] as i32];
                    producer.acquire().fill_box(map, corner);
                }
            }
            if let Some(consumer) = &mut consumer {
                for corner in own_tiles(size) {
                    relax(&consumer.wait(), corner, size, to);
                }
            }
            grid.sync();
        }
    }
}
// ANCHOR_END: kernel

/// The corners of this block's tiles.
fn own_tiles([width, height]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    let (across, down) = (width.div_ceil(TILE[0]), height.div_ceil(TILE[1]));
    (thread::block_index() as usize..across * down)
        .step_by(thread::grid_size() as usize)
        .map(move |tile| [tile % across * TILE[0], tile / across * TILE[1]])
}

/// Writes this consumer's share of one tile.
///
/// # Safety
/// `to` is an image of this size, and only this block's consumers touch the tile meanwhile.
unsafe fn relax(cells: &Cells, [left, top]: [usize; 2], [width, height]: [usize; 2], to: *mut f32) {
    let (columns, rows) = (TILE[0].min(width - left), TILE[1].min(height - top));
    let (rank, consumers) = (
        thread::index() - WARP_SIZE,
        thread::block_size() - WARP_SIZE,
    );
    for cell in (rank as usize..columns * rows).step_by(consumers as usize) {
        let (column, row) = (cell % columns, cell / columns);
        let (x, y) = (column + HALO[0], row + HALO[1]);
        let sum = cells[y][x - 1] + cells[y][x + 1] + cells[y - 1][x] + cells[y + 1][x];
        // SAFETY: the cell is in the image, and falls to this thread alone.
        unsafe { to.add((top + row) * width + left + column).write(sum / 4.0) };
    }
}
