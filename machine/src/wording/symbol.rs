//! Names of functions that fit on a line.

/// A demangled name, without as many of its nested template arguments as it takes to make it short.
///
/// ```
/// use txbarrier_machine::abbreviate;
///
/// assert_eq!(abbreviate("sum<float, 128>"), "sum<float, 128>");
/// let tile = "cute::tuple<cute::C<128>, cute::C<128>, cute::C<64> >";
/// let name = format!("cutlass::device_kernel<cutlass::gemm::Gemm<{tile}, {tile}, {tile}> >");
/// assert_eq!(abbreviate(&name), "cutlass::device_kernel<cutlass::gemm::Gemm<...> >");
/// ```
pub fn abbreviate(name: &str) -> String {
    const SHORT: usize = 80;
    let mut shorter = [usize::MAX, 2, 1, 0]
        .into_iter()
        .map(|depth| to_depth(name, depth));
    let fitting = shorter.find(|it| it.len() <= SHORT);
    fitting.unwrap_or_else(|| String::from_iter(to_depth(name, 0).chars().take(SHORT)) + "...")
}

/// With `...` for the arguments that are nested more deeply than `most`.
fn to_depth(name: &str, most: usize) -> String {
    let (mut kept, mut depth) = (String::new(), 0_usize);
    for c in name.chars() {
        depth = depth.saturating_sub(usize::from(c == '>'));
        if depth <= most {
            kept.push(c);
        }
        if c == '<' {
            kept += if depth == most { "..." } else { "" };
            depth += 1;
        }
    }
    kept
}
