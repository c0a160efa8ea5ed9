//! The lines that mark rules and amendments: `r[id]`, `holds[whom]`, `untestable[why]`,
//! `unchecked[what]`, `amends[section/1]` and `adds[section/1]`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{BlockKind, Outline};
use super::{Chapter, Holds};
use crate::diagnostic::{Diagnostic, nearest};

const KEYWORDS: [&str; 6] = ["r", "holds", "untestable", "unchecked", "amends", "adds"];

static MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[> \t]*(([A-Za-z]+)\[(.*)\])[ \t]*$").expect("it is valid"));
static RULE_ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[a-z0-9]+([.-][a-z0-9]+)*$").expect("it is valid"));
static MUST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(\b|_)must(\b|_)").expect("it is valid"));

/// A normative statement with a permanent id.
#[derive(Debug)]
pub struct Rule {
    pub id: String,
    pub line: u32,
    pub holds: Option<Holds>,
    /// Why no program can test it, if none can.
    pub untestable: Option<String>,
    /// What it demands that nothing checks, and why.
    pub unchecked: Option<String>,
    /// Whether its text says "must".
    pub is_precondition: bool,
    /// Its `r[..]`, and the remarks under that.
    pub marker: Range<usize>,
    /// Its text: the block under the marker, with a list that follows that.
    pub body: Range<usize>,
}

/// A change to one paragraph of the C++ standard.
#[derive(Debug)]
pub struct Amendment {
    pub change: Change,
    /// The section's stable name, such as `thread.barrier.class`.
    pub section: String,
    pub paragraph: u32,
    pub line: u32,
    pub marker: Range<usize>,
    pub quote: Range<usize>,
    /// The modifications, each with its asterisks.
    pub bold: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The quote restates the paragraph, with insertions.
    Amends,
    /// The quote is a new paragraph after it.
    Adds,
}

struct Marker<'a> {
    keyword: &'a str,
    argument: &'a str,
    span: Range<usize>,
    line: u32,
}

/// Fills in the chapter's rules and amendments, and returns the span of every marker.
pub fn read(
    chapter: &mut Chapter,
    outline: &Outline,
    faults: &mut Vec<Diagnostic>,
) -> Vec<Range<usize>> {
    let markers = find(&chapter.text, outline);
    let mut rules: Vec<Rule> = Vec::new();
    let mut amendments = Vec::new();
    for marker in &markers {
        let result = match marker.keyword {
            "r" => rule(marker).map(|rule| rules.push(rule)),
            "holds" | "untestable" | "unchecked" => remark(marker, rules.last_mut(), outline),
            "amends" | "adds" => amendment(marker, outline).map(|found| amendments.push(found)),
            other => Err(format!(
                "`{other}[..]` is not a marker: did you mean `{}[..]`?",
                intended(other).unwrap_or_default()
            )),
        };
        faults.extend(
            result
                .err()
                .map(|message| chapter.fault(marker.line, message)),
        );
    }
    for rule in &mut rules {
        let next = markers
            .iter()
            .map(|next| next.span.start)
            .find(|&at| at > rule.marker.end);
        let end = body_end(&chapter.text, outline, rule.marker.end).min(next.unwrap_or(usize::MAX));
        rule.body = rule.marker.end..end;
        rule.is_precondition = MUST.is_match(&chapter.text[rule.body.clone()]);
        if chapter.text[rule.body.clone()].trim().is_empty() {
            faults.push(chapter.fault(rule.line, format!("the rule `{}` has no text", rule.id)));
        }
    }
    let spans = markers.into_iter().map(|marker| marker.span).collect();
    chapter.rules = rules;
    chapter.amendments = amendments;
    spans
}

fn find<'a>(text: &'a str, outline: &Outline) -> Vec<Marker<'a>> {
    let markers = MARKER.captures_iter(text).filter_map(|captures| {
        let span = captures.get(1)?.range();
        let (_, [_, keyword, argument]) = captures.extract();
        Some(Marker {
            keyword,
            argument,
            line: outline.line_at(span.start),
            span,
        })
    });
    markers
        .filter(|marker| intended(marker.keyword).is_some())
        .filter(|marker| outline.code_block_at(marker.span.start).is_none())
        .filter(|marker| !outline.is_commented_out(marker.span.start))
        .collect()
}

/// The keyword that a word is, or is a slip for.
fn intended(word: &str) -> Option<&'static str> {
    match &*word.to_lowercase() {
        "r" | "rule" => Some("r"),
        "add" => Some("adds"),
        "holds" => Some("holds"),
        // Too many words are near `r`, `adds` and `holds`.
        word if word.len() <= 4 => KEYWORDS.into_iter().find(|keyword| *keyword == word),
        word => nearest(word, KEYWORDS).filter(|&keyword| keyword != "holds"),
    }
}

fn rule(marker: &Marker) -> Result<Rule, String> {
    let id = marker.argument;
    if !RULE_ID.is_match(id) {
        return Err(format!(
            "`{id}` is not a rule id: join lower-case words by dots and dashes"
        ));
    }
    let span = marker.span.clone();
    Ok(Rule {
        id: id.to_owned(),
        line: marker.line,
        holds: None,
        untestable: None,
        unchecked: None,
        is_precondition: false,
        body: span.clone(),
        marker: span,
    })
}

fn remark(marker: &Marker, rule: Option<&mut Rule>, outline: &Outline) -> Result<(), String> {
    let keyword = marker.keyword;
    let rule = rule.filter(|rule| outline.line_at(rule.marker.end) + 1 == marker.line);
    let rule = rule.ok_or(format!(
        "`{keyword}[..]` belongs on the line after a rule's id"
    ))?;
    rule.marker.end = marker.span.end;
    let answer = |question| match marker.argument.trim() {
        "" => Err(format!("say {question}")),
        _ => Ok(marker.argument.to_owned()),
    };
    let is_repeated = match keyword {
        "holds" => rule.holds.replace(marker.argument.parse()?).is_some(),
        "untestable" => {
            let why = answer("why no program can test this rule")?;
            rule.untestable.replace(why).is_some()
        }
        _ => {
            let what = answer("what nothing checks, and why")?;
            rule.unchecked.replace(what).is_some()
        }
    };
    if is_repeated {
        return Err(format!("the rule has `{keyword}[..]` twice"));
    }
    Ok(())
}

/// Where the first block with text after `start` ends, or the list after it.
fn body_end(text: &str, outline: &Outline, start: usize) -> usize {
    let has_text = |end: usize| end > start && !text[start..end].trim().is_empty();
    let mut blocks = outline
        .blocks
        .iter()
        .skip_while(|block| !has_text(block.span.end));
    let first = blocks.next();
    let list = blocks.next().filter(|block| block.kind == BlockKind::List);
    list.or(first).map_or(start, |block| block.span.end)
}

fn amendment(marker: &Marker, outline: &Outline) -> Result<Amendment, String> {
    let place = marker.argument.split_once('/');
    let place = place.and_then(|(section, number)| Some((section, number.parse().ok()?)));
    let (section, paragraph) = place.ok_or_else(|| {
        format!(
            "name a section and a paragraph, as in `{}[intro.races/17]`",
            marker.keyword
        )
    })?;
    let next = outline
        .blocks
        .iter()
        .find(|block| block.span.start >= marker.span.end);
    let quote = next.filter(|block| block.kind == BlockKind::Quote);
    let quote = quote
        .ok_or("a block quote must follow this line")?
        .span
        .clone();
    Ok(Amendment {
        change: if marker.keyword == "adds" {
            Change::Adds
        } else {
            Change::Amends
        },
        section: section.to_owned(),
        paragraph,
        line: marker.line,
        marker: marker.span.clone(),
        bold: outline
            .bold
            .iter()
            .filter(|bold| quote.contains(&bold.start))
            .cloned()
            .collect(),
        quote,
    })
}
