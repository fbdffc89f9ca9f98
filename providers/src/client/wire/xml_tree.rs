//! A strict, bounded XML reader. The decoder of `aws-smithy-xml` takes a truncated document for a shorter one and
//! skips CDATA, and either would turn a bad reply into a wrong answer.

use xmlparser::{ElementEnd, Token, Tokenizer};

const MAX_DEPTH: usize = 128;

/// Names are local: namespace prefixes are dropped.
#[derive(Default)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub text: String,
}

impl Element {
    pub fn parse(body: &[u8]) -> Result<Element, String> {
        let text = std::str::from_utf8(body).map_err(|_| "invalid XML: not UTF-8")?;
        let mut ancestors = Vec::new();
        let mut current = Element::default();
        // S3 sends blanks to keep a slow reply alive.
        for token in Tokenizer::from(text.trim_start()) {
            match token.map_err(|error| format!("invalid XML at {}", error.pos()))? {
                Token::ElementStart { .. } if ancestors.len() >= MAX_DEPTH => {
                    return Err(format!("XML nested more than {MAX_DEPTH} levels deep"));
                }
                Token::ElementStart { local, .. } => {
                    let opened = Element { name: local.to_string(), ..Element::default() };
                    ancestors.push(std::mem::replace(&mut current, opened));
                }
                Token::Attribute { local, value, .. } => {
                    current.attributes.push((local.to_string(), unescape(&value)?));
                }
                Token::Text { text } => current.text.push_str(&unescape(&text)?),
                Token::Cdata { text, .. } => current.text.push_str(&text),
                Token::ElementEnd { end: ElementEnd::Close(_, name), .. } if name.as_str() != current.name => {
                    return Err(format!("invalid XML: <{}> is not closed", current.name));
                }
                Token::ElementEnd { end: ElementEnd::Close(..) | ElementEnd::Empty, .. } => {
                    let parent = ancestors.pop().ok_or("invalid XML: an end tag too many")?;
                    let closed = std::mem::replace(&mut current, parent);
                    current.children.push(closed);
                }
                _ => {}
            }
        }
        current.children.pop().filter(|_| ancestors.is_empty()).ok_or_else(|| "incomplete XML".to_owned())
    }

    pub fn children_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &str) -> Option<&Element> {
        self.children.iter().find(|child| child.name == name)
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        let local = name.rsplit_once(':').map_or(name, |(_, local)| local);
        self.attributes.iter().find(|(key, _)| key == local).map(|(_, value)| value.as_str())
    }
}

fn unescape(text: &str) -> Result<String, String> {
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (character, rest) = piece
            .split_once(';')
            .and_then(|(name, rest)| Some((entity(name)?, rest)))
            .ok_or("invalid XML: an unknown entity")?;
        plain.push(character);
        plain.push_str(rest);
    }
    Ok(plain)
}

fn entity(name: &str) -> Option<char> {
    match name {
        "lt" => Some('<'),
        "gt" => Some('>'),
        "amp" => Some('&'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => char::from_u32(match name.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => name.strip_prefix('#')?.parse().ok()?,
        }),
    }
}
