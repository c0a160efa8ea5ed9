//! `fence` and `membar`.

use super::Lowered;
use super::function::Builder;
use super::modifiers::needed;
use crate::ptx::ir::{Fence, Op, Order, Proxy, Scope, Semantics, Space};

const RESTRICTIONS: [&str; 2] = [
    "sync_restrict::shared::cta",
    "sync_restrict::shared::cluster",
];

impl Builder<'_, '_> {
    pub(super) fn fence(&mut self, is_membar: bool) -> Lowered {
        if self.modifiers.take("proxy") {
            return self.proxy_fence();
        }
        if self.modifiers.has(&RESTRICTIONS) {
            return self.restricted_fence(Proxy::Generic);
        }
        if self.modifiers.take("mbarrier_init") {
            self.modifiers.require(&["release", "cluster"])?;
            return self.plain(Op::Fence(Fence::MbarrierInit));
        }
        let order = if is_membar {
            Order::SeqCst
        } else {
            let orders = [Order::SeqCst, Order::AcqRel, Order::Acquire, Order::Release];
            self.modifiers.order(&orders).unwrap_or(Order::AcqRel)
        };
        let scope = if is_membar && self.modifiers.take("gl") {
            Scope::Device
        } else {
            needed(self.modifiers.scope())?
        };
        self.plain(Op::Fence(Fence::Thread(Semantics { order, scope })))
    }

    fn restricted_fence(&mut self, proxy: Proxy) -> Lowered {
        let (order, fence) = if self.modifiers.take(RESTRICTIONS[0]) {
            ("release", Fence::ReleaseShared(proxy))
        } else {
            self.modifiers.require(&RESTRICTIONS[1..])?;
            ("acquire", Fence::AcquireShared(proxy))
        };
        self.modifiers.require(&[order, "cluster"])?;
        self.plain(Op::Fence(fence))
    }

    fn proxy_fence(&mut self) -> Lowered {
        if self.modifiers.take("async") {
            let space = self.modifiers.space();
            return self.plain(Op::Fence(Fence::AsyncProxy(space)));
        }
        if self.modifiers.take("async::generic") {
            if self.modifiers.take("sync_restrict::shared::cluster::read") {
                self.modifiers.require(&["release", "cluster"])?;
                return self.plain(Op::Fence(Fence::ReleaseReads));
            }
            return self.restricted_fence(Proxy::Async);
        }
        if self.modifiers.take("tensormap::generic") {
            let fence = match self.one_way()? {
                (true, scope) => {
                    let [map, _] = self.operands()?;
                    Fence::AcquireTensorMap(scope, self.address(map, Space::Generic)?)
                }
                (false, scope) => self
                    .operands::<0>()
                    .map(|_| Fence::ReleaseTensorMaps(scope, None))?,
            };
            self.emit(Op::Fence(fence));
            return Ok(());
        }
        // No launch has two addresses for one byte, and every fabric operation is unsupported.
        self.modifiers.require(&["alias"])?;
        let fabrics = ["generic::fabric", "fabric::generic", "fabric::fabric"];
        if self.modifiers.one_of(&fabrics).is_some() || self.modifiers.has(&["sys"]) {
            self.one_way()?;
        }
        self.plain(Op::Hint)
    }

    /// Takes the order and the scope of a one-way proxy fence, and tells whether it acquires.
    fn one_way(&mut self) -> Lowered<(bool, Scope)> {
        let order = needed(self.modifiers.order(&[Order::Acquire, Order::Release]))?;
        Ok((order.acquires(), needed(self.modifiers.scope())?))
    }
}
