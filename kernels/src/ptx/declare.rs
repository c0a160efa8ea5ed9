//! Declarations of shared variables.

// ANCHOR: shared
/// Declares variables of which each block has its own copy, in shared memory.
///
/// ```ignore
/// shared! {
///     static TILE: [u32; 64];
///     #[align(128)]
///     static STAGES: [[u8; 1024]; 4];
/// }
/// shared! { extern static RING: [u8; 65536]; }
/// ```
///
/// Each static dereferences to a [`Shared`](crate::Shared), which starts uninitialised and is
/// aligned to 16 bytes at least. Its name is also its name in the PTX, so it must be unique in the
/// program. Its type may name only what is visible at module level.
///
/// An `extern static` lies at the start of dynamic shared memory, which the launch must make large
/// enough. All of them share that address, so give a kernel one, of a struct, and reach its parts
/// with [`field!`](crate::field!).
#[macro_export]
macro_rules! shared {
    ($($(#[doc = $doc:literal])* $(#[align($align:literal)])? $vis:vis static $name:ident: $type:ty;)*) => {$(
        $crate::shared!(@[$($doc)*] [$($align)?] $vis $name: $type, false, ".shared", "[{size}];");
    )*};
    ($(#[doc = $doc:literal])* $(#[align($align:literal)])? $vis:vis extern static $name:ident: $type:ty;) => {
        $crate::shared!(@[$($doc)*] [$($align)?] $vis $name: $type, true, ".extern .shared", "[]; // {size}");
    };
    // ANCHOR_END: shared

    // ANCHOR: expansion
    (@[$($doc:literal)*] [$($align:literal)?] $vis:vis $name:ident: $type:ty, $dynamic:literal, $space:literal, $length:literal) => {
        // The optimiser may copy an `asm!`, and each copy would declare another variable.
        #[allow(non_snake_case, unused_imports)]
        mod $name {
            use super::*;
            #[repr(align(16) $(, align($align))?)]
            struct __Aligned([$type; 0]);
            pub const __SIZE: ::core::primitive::usize = ::core::mem::size_of::<$type>();
            pub const __ALIGN: ::core::primitive::usize = ::core::mem::align_of::<__Aligned>();
            ::core::arch::global_asm!(
                ::core::concat!($space, " .align {align} .b8 ", ::core::stringify!($name), $length),
                align = const __ALIGN,
                // The assembler takes no empty array.
                size = const if __SIZE == 0 { 1 } else { __SIZE },
            );
        }
        $(#[doc = $doc])*
        // SAFETY: the pointer is one byte into the variable above, and taking it touches no memory.
        $vis static $name: $crate::SharedStatic<$type> = unsafe {
            $crate::SharedStatic::new($name::__SIZE, $name::__ALIGN, $dynamic, || {
                let pointer;
                ::core::arch::asm!(::core::concat!("cvta.shared.u64 {}, ", ::core::stringify!($name), "+1;"),
                    out(reg64) pointer, options(pure, nomem));
                pointer
            })
        };
    };
}
// ANCHOR_END: expansion
