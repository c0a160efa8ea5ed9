//! The barriers that also run on the host, between real threads.
#![cfg(not(loom))]

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use txbarrier::{Barrier, Participant, SystemBarrier, ThreadBarrier};

#[test]
fn threads_leave_one_by_one_and_every_phase_completes_once() {
    const THREADS: u32 = 4;
    const PHASES_EACH: u32 = 50;
    let steps = AtomicU32::new(0);
    let barrier = SystemBarrier::with_completion(THREADS, || _ = steps.fetch_add(1, Relaxed));
    thread::scope(|scope| {
        for index in 1..=THREADS {
            let (barrier, steps) = (&barrier, &steps);
            scope.spawn(move || {
                // SAFETY: there are as many handles as the barrier expects.
                let mut me = unsafe { Participant::new(barrier) };
                for phase in 1..=index * PHASES_EACH {
                    me.arrive();
                    // The threads may outnumber the cores.
                    while !me.test() {
                        thread::yield_now();
                    }
                    assert_eq!(steps.load(Relaxed), phase);
                }
            });
        }
    });
    // The last thread's drop ends one more.
    assert_eq!(steps.into_inner(), THREADS * PHASES_EACH + 1);
}

#[test]
fn invalidation_drops_the_completion_function() {
    let owner = Arc::new(());
    let held = Arc::clone(&owner);
    let mut place = std::mem::MaybeUninit::<SystemBarrier<_>>::uninit();
    // SAFETY: one thread owns the place, and does not use the barrier after invalidating it.
    unsafe {
        let barrier = Barrier::init_with(place.as_mut_ptr(), 1, move || _ = Arc::clone(&held));
        barrier.arrive_and_wait();
        assert_eq!(Arc::strong_count(&owner), 2);
        barrier.invalidate();
    }
    assert_eq!(Arc::strong_count(&owner), 1);
}

#[test]
fn a_panic_in_the_completion_function_aborts() {
    const NAME: &str = "a_panic_in_the_completion_function_aborts";
    if std::env::var_os(NAME).is_some() {
        // SAFETY: the phase needs this arrival.
        unsafe { SystemBarrier::with_completion(1, || panic!()).arrive() };
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let output = again
        .args([NAME, "--nocapture"])
        .env(NAME, "")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot unwind"));
}

#[test]
#[should_panic(expected = "ub.expected-range")]
fn a_barrier_cannot_expect_more_than_max() {
    SystemBarrier::new(<SystemBarrier>::MAX + 1);
}

#[test]
#[should_panic(expected = "thread.lone-wait")]
fn a_lone_thread_cannot_wait_for_missing_bytes() {
    let barrier = ThreadBarrier::new(1);
    // SAFETY: the phase needs this arrival.
    unsafe { barrier.wait(barrier.arrive_tx(1, 16)) };
}

#[test]
fn an_arrival_stands_though_its_wait_has_panicked() {
    let barrier = Barrier::<txbarrier::Thread, txbarrier::InLocal>::new(2);
    // SAFETY: it is one of two participants.
    let mut handle = unsafe { Participant::new(&barrier) };
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| handle.sync())).is_err());
    assert!(!handle.test());
    std::mem::forget(handle);
}
