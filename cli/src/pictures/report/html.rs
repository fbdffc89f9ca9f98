//! Markup into which text can only come escaped.

use std::fmt;

use crate::render::inert_lines;

#[derive(Default)]
pub struct Html(String);

/// As `format!`, but each argument is escaped unless it is [`Html`] already.
macro_rules! html {
    ($markup:literal $(, $argument:expr)* $(,)?) => {
        // `concat!` keeps the markup from capturing a variable, which would not be escaped.
        $crate::pictures::report::html::Html::trusted(format!(
            concat!($markup) $(, $crate::pictures::report::html::Content::to_html(&$argument))*
        ))
    };
}
pub(super) use html;

impl Html {
    pub fn trusted(markup: String) -> Self {
        Self(markup)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Html {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

pub trait Content {
    fn to_html(&self) -> String;
}

impl Content for Html {
    fn to_html(&self) -> String {
        self.0.clone()
    }
}

impl Content for str {
    fn to_html(&self) -> String {
        let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
        let text = self.split('\t').map(inert_lines).collect::<Vec<_>>().join("\t");
        entities.into_iter().fold(text, |text, (special, entity)| text.replace(special, entity))
    }
}

impl Content for String {
    fn to_html(&self) -> String {
        self.as_str().to_html()
    }
}

impl Content for usize {
    fn to_html(&self) -> String {
        self.to_string()
    }
}

impl<T: Content> Content for Option<T> {
    fn to_html(&self) -> String {
        self.as_ref().map(T::to_html).unwrap_or_default()
    }
}

impl<T: Content + ?Sized> Content for &T {
    fn to_html(&self) -> String {
        T::to_html(self)
    }
}
