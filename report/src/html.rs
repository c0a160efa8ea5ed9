//! Text, made safe for HTML that may stand inside Markdown.

use std::fmt::{self, Write};

/// Shows any value as text, in an element or a quoted attribute.
pub struct Text<T>(pub T);

impl<T: fmt::Display> fmt::Display for Text<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = html_escape::encode_double_quoted_attribute(&self.0.to_string()).into_owned();
        // A blank line would end Markdown's HTML block, and mdBook expands `{{#..}}` anywhere.
        text.replace("{{", "{&#123;")
            .chars()
            .try_for_each(|c| match c {
                '\n' | '\r' => write!(f, "&#{};", u32::from(c)),
                _ => f.write_char(c),
            })
    }
}

/// The items, with `separator` between them.
pub fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}
