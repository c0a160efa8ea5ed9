//! What an example's tokens say about its assertions: whether it has any, and which cannot run.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, TokenStream, TokenTree};

use super::conditions::{self, is_block, is_punct, is_word};
use crate::diagnostic::Diagnostic;

const CHECKING_MACROS: [&str; 5] = ["assert", "assert_eq", "assert_ne", "panic", "unreachable"];

/// Code outside any function counts as part of this one.
const MAIN: &str = "main";

#[derive(Default)]
pub struct Scan {
    pub has_main: bool,
    pub checks: bool,
    /// Each with its line.
    pub dead_code: Vec<(u32, Diagnostic)>,
    /// The identifiers in the functions of each name.
    mentions: BTreeMap<String, BTreeSet<String>>,
    /// The functions that assert something.
    checkers: Vec<Ident>,
}

/// What holds some tokens.
#[derive(Clone, Copy, Default)]
struct Scope<'a> {
    function: Option<&'a Ident>,
    holder: Holder,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Holder {
    #[default]
    File,
    /// Its methods can be called with no name, as `drop` and `next` are.
    TraitImpl,
    /// The braces of `use a::{..}`.
    Imports,
    Other,
}

impl Scan {
    pub fn of(tokens: TokenStream) -> Self {
        let mut scan = Self::default();
        scan.visit(&Vec::from_iter(tokens), Scope::default());
        // rustc does not call a function dead if it is `pub`, or if its name starts with `_`.
        let reached = scan.reached_from_main();
        for name in &scan.checkers {
            if scan.has_main && !reached.contains(&name.to_string()) {
                let message = format!("nothing calls `{name}`, so its assertions would never run");
                let fault = Diagnostic::new(message).help("call it from `main`");
                scan.dead_code.push((line_of(name), fault));
            }
        }
        scan
    }

    fn reached_from_main(&self) -> BTreeSet<String> {
        let mut reached = BTreeSet::new();
        let mut pending = vec![MAIN.to_owned()];
        while let Some(name) = pending.pop() {
            if reached.insert(name.clone()) {
                pending.extend(self.mentions.get(&name).into_iter().flatten().cloned());
            }
        }
        reached
    }

    fn visit(&mut self, tokens: &[TokenTree], scope: Scope) {
        let tokens = self.without_dead_code(tokens);
        for (index, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..index], &tokens[index + 1..]);
            match token {
                TokenTree::Group(group) => {
                    self.visit(&Vec::from_iter(group.stream()), scope.enter(before, token));
                }
                TokenTree::Ident(name) if before.last().is_some_and(|it| is_word(it, "fn")) => {
                    self.has_main |= scope.holder == Holder::File && name == MAIN;
                }
                TokenTree::Ident(name) => {
                    self.visit_definition(name, before);
                    if scope.holder == Holder::Imports || ends_in_path(before) {
                        self.visit_import(name);
                    }
                    self.visit_name(name, after, scope);
                }
                _ => {}
            }
        }
    }

    fn without_dead_code(&mut self, tokens: &[TokenTree]) -> Vec<TokenTree> {
        let mut tokens = tokens.to_vec();
        while let Some(dead) = conditions::first_dead(&tokens) {
            let mut inside = Self::default();
            inside.visit(&tokens[dead.code], Scope::default());
            if dead.is_test || inside.checks || !inside.dead_code.is_empty() {
                let message = format!("the checks under `{}` would never run", dead.condition);
                let help = "remove the condition, and call the code from `main`";
                let fault = Diagnostic::new(message).help(help);
                self.dead_code.push((dead.line, fault));
            }
            tokens.drain(dead.removed);
        }
        tokens
    }

    /// A macro of the example's own, or a renamed one, could check anything or nothing.
    fn visit_definition(&mut self, name: &Ident, before: &[TokenTree]) {
        let is_defined = match before {
            [.., rules, bang] if is_punct(bang, '!') => is_word(rules, "macro_rules"),
            [.., keyword] => is_word(keyword, "as"),
            [] => false,
        };
        let text = name.to_string();
        let text = text.trim_start_matches("r#");
        if is_defined && CHECKING_MACROS.contains(&text.trim_start_matches("debug_")) {
            let message = format!("this shadows `{text}!`, so the real one would never run");
            let fault = Diagnostic::new(message).help("give it another name");
            self.dead_code.push((line_of(name), fault));
        }
    }

    /// The runtime's `debug_` assertions are in scope already, so a path leads to those of `core`.
    fn visit_import(&mut self, name: &Ident) {
        let text = name.to_string();
        if (text.strip_prefix("debug_")).is_some_and(|it| CHECKING_MACROS.contains(&it)) {
            let message = format!("`core::{name}!` is compiled out, so it would never run");
            let help = format!("write `{name}!`, with no path and no `use`");
            let fault = Diagnostic::new(message).help(help);
            self.dead_code.push((line_of(name), fault));
        }
    }

    fn visit_name(&mut self, name: &Ident, after: &[TokenTree], scope: Scope) {
        let name = name.to_string();
        let is_macro = after.first().is_some_and(|it| is_punct(it, '!'));
        if is_macro && CHECKING_MACROS.contains(&name.trim_start_matches("debug_")) {
            self.checks = true;
            let is_new = |function: &&Ident| !self.checkers.contains(function);
            let checker = scope.function.filter(is_new).cloned();
            self.checkers.extend(checker);
        }
        let owner = scope.function.map_or(MAIN.to_owned(), Ident::to_string);
        self.mentions.entry(owner).or_default().insert(name);
    }
}

impl<'a> Scope<'a> {
    /// The scope inside `group`, which follows the tokens `before`.
    fn enter(self, before: &'a [TokenTree], group: &TokenTree) -> Self {
        let with = |holder| Self { holder, ..self };
        if !is_block(group) {
            return with(Holder::Other);
        }
        let mut items = before.rsplit(|it| is_punct(it, ';') || is_block(it));
        let head = items.next().unwrap_or_default();
        let has = |word| head.iter().any(|it| is_word(it, word));
        let declared = head.windows(2).find_map(|pair| match pair {
            [keyword, TokenTree::Ident(name)] if is_word(keyword, "fn") => Some(name),
            _ => None,
        });
        match declared {
            Some(_) if self.holder == Holder::TraitImpl => with(Holder::Other),
            Some(_) => Self {
                function: declared,
                holder: Holder::Other,
            },
            None if self.holder == Holder::Imports || ends_in_path(before) => with(Holder::Imports),
            None if has("impl") && has("for") => with(Holder::TraitImpl),
            None => with(Holder::Other),
        }
    }
}

fn ends_in_path(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [.., a, b] if is_punct(a, ':') && is_punct(b, ':'))
}

fn line_of(name: &Ident) -> u32 {
    name.span().start().line as u32
}
