//! `fence` and `membar` (PTX 9.7.13.4).

use std::rc::Rc;

use super::{Rules, overtaking, tensor_core};
use crate::observe::{Action, Outcome};
use crate::order::{Extent, ScFences, Stamp, View};
use crate::ptx::ir::{Fence, Order, Proxy, Scope, Semantics, Space};
use crate::setup::{BadAddress, Counter, Region, Setup, ThreadId};
use crate::state::Thread;

pub(super) fn fence(rules: &mut Rules, id: ThreadId, fence: Fence) -> Outcome<()> {
    let (setup, world) = (rules.setup, &mut *rules.world);
    let thread = Rc::make_mut(&mut world.threads[id as usize]);
    let (block, own) = (thread.context.block, thread.tick());
    // With no cluster, no other block's shared memory can be reached.
    let own_block = (setup.shape.cluster.count() > 1).then_some(block);
    match fence {
        Fence::Thread(semantics) => {
            let sc_fences = (!world.memory.recall.is_nothing()).then_some(&mut world.sc_fences);
            thread_fence(setup, thread, semantics, own, sc_fences);
            overtaking::note_fence(setup, &mut world.memory, id, semantics);
        }
        Fence::ReleaseShared(proxy) => {
            if proxy == Proxy::Async {
                thread.view.fence_async_shared(own, own_block);
            }
            let mut past = thread.view.clone();
            past.raise(own);
            let released = past.restricted_to_shared(own_block, proxy == Proxy::Async);
            thread.fenced.at(Scope::Cluster, block).join(&released);
        }
        Fence::ReleaseReads => {
            thread.view.note(Extent::AsyncReads, own);
            (thread.fenced.at(Scope::Cluster, block)).note(Extent::AsyncReads, own);
        }
        Fence::AcquireShared(proxy) => {
            let mut offered = View::default();
            (thread.observed.anywhere).acquire(&mut offered, Scope::Cluster, block, &setup.shape);
            thread.view.join(&match proxy {
                // This half fences nothing itself, and ptxas emits nothing for it.
                Proxy::Async => offered.fenced_for_async_shared(),
                _ => offered.restricted_to_shared(None, false),
            });
        }
        Fence::MbarrierInit => {
            let slot = setup.slots.of(Counter::Inits(id));
            (thread.fenced.at(Scope::Cluster, block)).raise(Stamp { slot, ..own });
        }
        Fence::AsyncProxy(space) => {
            match space {
                Space::Global => {}
                Space::Shared => thread.view.fence_async_shared(own, own_block),
                _ => thread.view.fence_async_shared(own, None),
            }
            if matches!(space, Space::Global | Space::Generic) {
                thread.view.fence_async_global(own);
            }
        }
        Fence::ReleaseTensorMaps(scope, only) => {
            let only = only.map(|it| it.offset_from(thread.context.bits(it.base)));
            thread.view.release_tensor_maps(own, scope, block, only);
        }
        Fence::AcquireTensorMap(scope, map) => {
            let map = map.offset_from(thread.context.bits(map.base));
            if Region::of(Space::Generic, map).is_shared_or_local() {
                return Err(BadAddress::NotGlobal.into());
            }
            (thread.view).acquire_tensor_map(map, scope, block, &setup.shape);
        }
        Fence::BeforeThreadSync => tensor_core::before_thread_sync(setup, thread),
        Fence::AfterThreadSync => tensor_core::after_thread_sync(thread),
    }
    rules.emit_thread(id, Action::Fence(fence));
    Ok(())
}

fn thread_fence(
    setup: &Setup,
    thread: &mut Thread,
    Semantics { order, scope }: Semantics,
    own: Stamp,
    sc_fences: Option<&mut ScFences>,
) {
    let block = thread.context.block;
    if order.acquires() {
        (thread.observed.anywhere).acquire(&mut thread.view, scope, block, &setup.shape);
    }
    let widest = setup.host_kernel.map_or(Scope::Device, |_| Scope::System);
    if order == Order::SeqCst && scope >= widest {
        thread.view.fence_sc(own);
    }
    if let Some(fences) = sc_fences.filter(|_| order == Order::SeqCst) {
        fences.append(&mut thread.view, own, scope, (block, &setup.shape));
    }
    if order.releases() {
        let fenced = thread.fenced.at(scope, block);
        fenced.join(&thread.view);
        fenced.raise(own);
    }
}
