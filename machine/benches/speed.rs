//! The machine's speed on one core: `cargo bench -p txbarrier-machine`.
//!
//! An argument picks the rows whose names hold it. Each time is the least of several runs of `check`, without parsing.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/machine/program.rs"]
mod program;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use program::{Program, SYNC, arrive, repeat, until, wait_token, write};
use txbarrier_machine::{Argument, Exploration, Module, Options, Residence, check};

/// A row is run so often at least, and for so long.
const RUNS: usize = 5;
const SPELL: Duration = Duration::from_secs(1);

/// Counts the bytes on the heap.
struct Meter;

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call is passed on to the system's allocator, unchanged.
unsafe impl GlobalAlloc for Meter {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // There is one thread, so no update need be atomic.
        HELD.store(HELD.load(Relaxed) + layout.size(), Relaxed);
        PEAK.store(PEAK.load(Relaxed).max(HELD.load(Relaxed)), Relaxed);
        // SAFETY: the caller's promises are those that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.store(HELD.load(Relaxed) - layout.size(), Relaxed);
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static METER: Meter = Meter;

/// In each pair of phases, every thread writes its word, and then reads its neighbour's.
fn exchange(program: Program, phases: u32, sync: &str) -> Program {
    let own = "mov.u32 %x, s; mad.lo.u32 %x, %t, 4, %x; st.shared.u32 [%x], %i;";
    let neighbours = "xor.b32 %y, %t, 1; mov.u32 %x, s; mad.lo.u32 %x, %y, 4, %x; ld.shared.u32 %v, [%x]; setp.ne.u32 %p, %v, %i; @%p trap;";
    program.all(&[&repeat(phases / 2, &[own, sync, neighbours, sync])])
}

fn on_mbarrier(threads: u32, phases: u32) -> Program {
    exchange(
        Program::new(threads).with_barrier(threads),
        phases,
        &(arrive("b") + &wait_token("b")),
    )
}

/// A barrier on one counter that only rises. An arrival's ticket tells its phase.
fn in_software(threads: u32, phases: u32) -> Program {
    let arrive = format!(
        "atom.release.cta.shared.add.u32 %x, [t], 1; div.u32 %x, %x, {threads}; mad.lo.u32 %x, %x, {threads}, {threads};"
    );
    let wait =
        until("ld.acquire.cta.shared.u32 %v, [t]; nanosleep.u32 20; setp.ge.u32 %p, %v, %x;");
    let program = Program::new(threads)
        .thread(0, &[&write("t", 0)])
        .all(&[SYNC]);
    exchange(program, phases, &(arrive + &wait))
}

fn over_array(threads: u32, words: u32) -> Program {
    let mut program = Program::new(256).blocks(threads / 256);
    program.launch.arguments = vec![Argument::Buffer {
        len: 4 * u64::from(words),
        contents: Vec::new(),
        residence: Residence::Device,
    }];
    program
}

/// Every thread reads every word.
fn shared_reading(threads: u32, words: u32) -> Program {
    let read = "mad.wide.u32 %w, %i, 4, %out; ld.global.u32 %v, [%w];";
    over_array(threads, words).all(&[&repeat(words, &[read])])
}

/// Each thread adds one to a word of its own.
fn word_each(threads: u32) -> Program {
    let increment = "mad.wide.u32 %w, %t, 4, %out; ld.global.u32 %v, [%w]; add.u32 %v, %v, 1; st.global.u32 [%w], %v;";
    over_array(threads, threads).all(&[increment])
}

fn measure(name: &str, program: &Program, exploration: Exploration) {
    let filter = std::env::args().skip(1).find(|it| !it.starts_with("--"));
    if filter.is_some_and(|it| !name.contains(&it)) {
        return;
    }
    let module = Module::parse(&program.ptx()).expect("the benchmark's PTX is valid");
    let is_sample = matches!(exploration, Exploration::Sample { .. });
    let mut options = Options::default();
    options.exploration = exploration;
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    let began = Instant::now();
    let runs = (0..).take_while(|&it| it < RUNS || began.elapsed() < SPELL);
    let runs = runs.map(|_| {
        let start = Instant::now();
        let report = check(&module, &program.launch, &options).expect("the launch is valid");
        assert!(
            report.findings.is_empty() && report.obstacle.is_none(),
            "{report:?}"
        );
        assert!(is_sample || report.exhaustive, "{name} was cut short");
        (start.elapsed(), report.instructions)
    });
    let (time, instructions) = runs.min().expect("there is a run");
    let megabytes = (PEAK.load(Relaxed) - before) as f64 / 1e6;
    let rate = instructions as f64 / time.as_secs_f64() / 1e6;
    println!(
        "{name:<62} {:>10.3} ms {megabytes:>6.2} MB {rate:>6.1} M instructions/s",
        time.as_secs_f64() * 1e3
    );
}

fn main() {
    let exhaustive = |name, program| {
        measure(
            &format!("exhaustive: {name}"),
            &program,
            Exploration::Exhaustive,
        )
    };
    let once = |name, program| {
        measure(
            &format!("one schedule: {name}"),
            &program,
            Exploration::Sample {
                seed: 0,
                schedules: 1,
            },
        )
    };
    exhaustive("4 threads, 4 phases, mbarrier", on_mbarrier(4, 4));
    exhaustive("4 threads, 4 phases, software barrier", in_software(4, 4));
    exhaustive(
        "4 warps, 4 phases, named barrier",
        exchange(Program::new(128), 4, SYNC),
    );
    exhaustive(
        "1,024 threads, 100 phases, mbarrier",
        on_mbarrier(1024, 100),
    );
    once(
        "1,024 threads, 100 phases, mbarrier",
        on_mbarrier(1024, 100),
    );
    once(
        "1,024 threads, 1,000 phases, mbarrier",
        on_mbarrier(1024, 1000),
    );
    once(
        "1,024 threads, 100 phases, named barrier",
        exchange(Program::new(1024), 100, SYNC),
    );
    once(
        "1,024 threads, 100 phases, software barrier",
        in_software(1024, 100),
    );
    exhaustive(
        "512 threads read one array of 4 KiB",
        shared_reading(512, 1 << 10),
    );
    exhaustive(
        "5,120 threads read one array of 4 KiB",
        shared_reading(5120, 1 << 10),
    );
    exhaustive(
        "512 threads read one array of 40 KiB",
        shared_reading(512, 10 << 10),
    );
    exhaustive(
        "102,400 threads update 400 KiB, a word each",
        word_each(100 << 10),
    );
    exhaustive(
        "1,024,000 threads update 4,000 KiB, a word each",
        word_each(1000 << 10),
    );
    let arithmetic =
        "mad.lo.u32 %v, %v, 33, %t; xor.b32 %x, %v, %i; shr.u32 %y, %x, 3; add.u32 %v, %v, %y;"
            .repeat(64);
    once(
        "32 threads, straight-line arithmetic",
        Program::new(32).all(&[&repeat(2000, &[&arithmetic])]),
    );
}
