//! CloudFormation ignores indentation inside brackets and quotes, so templates often close a bracket right under its
//! key. YAML 1.2 forbids that. This finds such lines, so that they can be read as if they were indented further.

use std::collections::HashMap;

use crate::template::limits::MAX_FILE_BYTES;

/// The spaces that lines lack, by the byte offset at which each starts.
pub(super) type Padding = HashMap<usize, usize>;

pub(super) fn padding(text: &str) -> Padding {
    let mut skim = Skim { text: text.as_bytes(), offset: 0, line_start: 0, parent: 0, padding: Padding::new() };
    while skim.offset < skim.text.len() {
        skim.block_token();
    }
    if skim.padding.values().sum::<usize>() > MAX_FILE_BYTES { Padding::new() } else { skim.padding }
}

/// Follows just enough of YAML to tell where brackets and quotes open.
struct Skim<'a> {
    text: &'a [u8],
    offset: usize,
    line_start: usize,
    /// The column of the last key or dash.
    parent: usize,
    padding: Padding,
}

impl Skim<'_> {
    /// The end of the text reads as the end of a line.
    fn at(&self, ahead: usize) -> u8 {
        self.text.get(self.offset + ahead).copied().unwrap_or(b'\n')
    }

    fn is_indicator(&self, indicator: u8) -> bool {
        self.at(0) == indicator && self.at(1).is_ascii_whitespace()
    }

    fn advance(&mut self) {
        if self.at(0) == b'\n' {
            self.line_start = self.offset + 1;
        }
        self.offset += 1;
    }

    /// Stops at the end of the line at the latest.
    fn skip_until(&mut self, ends: impl Fn(&Self) -> bool) {
        while self.at(0) != b'\n' && !ends(self) {
            self.offset += 1;
        }
    }

    fn is_before_comment(&self) -> bool {
        self.at(0).is_ascii_whitespace() && self.at(1) == b'#'
    }

    /// The indentation of the line that starts here, unless it is blank.
    fn indentation(&self) -> Option<usize> {
        let spaces = (0..=self.text.len()).find(|ahead| self.at(*ahead) != b' ')?;
        (!matches!(self.at(spaces), b'\r' | b'\n')).then_some(spaces)
    }

    fn block_token(&mut self) {
        let column = self.offset - self.line_start;
        match self.at(0) {
            byte if byte.is_ascii_whitespace() => self.advance(),
            b'#' => self.skip_until(|_| false),
            b'!' | b'&' => self.skip_until(|skim| skim.at(0).is_ascii_whitespace()),
            b'-' if column == 0 && self.at(1) == b'-' && self.at(2) == b'-' => self.offset += 3,
            b'-' if self.is_indicator(b'-') => self.open_block(column),
            b'|' | b'>' => self.skip_scalar_lines(),
            byte @ (b'"' | b'\'' | b'[' | b'{') => {
                if matches!(byte, b'[' | b'{') {
                    self.brackets();
                } else {
                    self.quotes();
                }
                self.skip_until(|skim| !skim.at(0).is_ascii_whitespace());
                if self.is_indicator(b':') {
                    self.open_block(column);
                }
            }
            _ => {
                self.skip_until(|skim| skim.is_indicator(b':') || skim.is_before_comment());
                if self.is_indicator(b':') { self.open_block(column) } else { self.skip_scalar_lines() }
            }
        }
    }

    fn open_block(&mut self, column: usize) {
        self.parent = column;
        self.advance();
    }

    /// Skips the rest of this line and the lines that continue it, in which brackets and quotes are only text.
    fn skip_scalar_lines(&mut self) {
        loop {
            self.skip_until(|_| false);
            self.advance();
            if self.offset >= self.text.len() || self.indentation().is_some_and(|spaces| spaces <= self.parent) {
                return;
            }
        }
    }

    fn advance_padding(&mut self) {
        self.advance();
        if self.offset == self.line_start
            && let Some(spaces) = self.indentation().filter(|spaces| *spaces <= self.parent)
        {
            self.padding.insert(self.offset, self.parent + 1 - spaces);
        }
    }

    fn quotes(&mut self) {
        let quote = self.at(0);
        self.advance();
        while self.offset < self.text.len() {
            let byte = self.at(0);
            self.advance_padding();
            match (quote, byte, self.at(0)) {
                (b'"', b'\\', _) | (b'\'', b'\'', b'\'') => self.advance_padding(),
                _ if byte == quote => return,
                _ => {}
            }
        }
    }

    fn brackets(&mut self) {
        let (mut depth, mut in_plain) = (0_usize, false);
        while self.offset < self.text.len() {
            match self.at(0) {
                _ if self.is_before_comment() => {
                    self.advance_padding();
                    self.skip_until(|_| false);
                }
                b'"' | b'\'' if !in_plain => self.quotes(),
                b'!' | b'&' if !in_plain => self.skip_until(|skim| b" \t,[]{}".contains(&skim.at(0))),
                byte => {
                    in_plain = match byte {
                        b'[' | b'{' | b']' | b'}' | b',' => false,
                        b':' => in_plain && !self.is_indicator(b':'),
                        _ => in_plain || !byte.is_ascii_whitespace(),
                    };
                    depth =
                        (depth + usize::from(b"[{".contains(&byte))).saturating_sub(usize::from(b"]}".contains(&byte)));
                    self.advance_padding();
                    if depth == 0 {
                        return;
                    }
                }
            }
        }
    }
}
