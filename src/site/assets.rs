//! The site's styles and scripts, which are part of the executable.

const COLOURS: &str = include_str!("assets/colours.css");
const EXAMPLES: &str = include_str!("assets/example.css");
const TIMELINES: &str = include_str!("assets/timeline.css");

pub const TIMELINE_SCRIPT: &str = include_str!("assets/timeline.js");

pub fn style() -> String {
    [
        COLOURS,
        include_str!("assets/book.css"),
        EXAMPLES,
        TIMELINES,
        include_str!("assets/machine.css"),
        include_str!("assets/print.css"),
    ]
    .concat()
}

/// The scripts know `site` as `SITE`. They run once, although after a plain `mdbook build` the print
/// page holds them once for each chapter.
pub fn script(site: &serde_json::Value) -> String {
    let scripts = [
        include_str!("assets/copy.js"),
        include_str!("assets/fragments.js"),
        include_str!("assets/languages.js"),
        include_str!("assets/normative.js"),
        include_str!("assets/scrolling.js"),
        include_str!("assets/search.js"),
        include_str!("assets/stacking.js"),
        TIMELINE_SCRIPT,
        include_str!("assets/machine.js"),
        include_str!("assets/checker.js"),
        include_str!("assets/scheduler.js"),
    ];
    // It may stand in a `script` element, which `</script>` in a string would end.
    let site = site.to_string().replace('<', r"\u003c");
    format!(
        "if (!window.txbarrier) {{\nwindow.txbarrier = true;\nconst SITE = {site};\n{}}}\n",
        scripts.concat()
    )
}

/// For a page that has no book around it.
pub fn standalone_style() -> String {
    [
        COLOURS,
        include_str!("assets/standalone.css"),
        EXAMPLES,
        TIMELINES,
    ]
    .concat()
}
