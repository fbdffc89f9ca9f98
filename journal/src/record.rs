//! Records as lines of JSON: versioned, numbered and checksummed.

use jiff::Timestamp;
use memchr::{memchr, memmem, memrchr};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::event::Event;
use crate::fold::Inconsistency;
use crate::packed::pack;
use crate::state::State;

/// The format that this build writes.
pub const FORMAT: u32 = 4;
/// The first that was released. Each format since has only added to the last.
const OLDEST_FORMAT: u32 = 3;

const CHECKSUM_KEY: &str = ",\"crc\":\"";
/// The key, eight hexadecimal digits, a quote and a brace.
const TRAILER_LENGTH: usize = CHECKSUM_KEY.len() + 10;
/// Enough for the fields before the event, and its kind.
pub(crate) const HEAD_LENGTH: usize = 128;
const CHECKPOINT_KEY: &[u8] = b"\"event\":{\"checkpoint\":";
/// In bytes. That is the state of about 150 small resources.
const LONG_CHECKPOINT: usize = 256 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The format.
    pub v: u32,
    pub seq: u64,
    pub at: Timestamp,
    pub event: Event,
}

impl Record {
    /// One line, which ends in the CRC-32 of all that comes before the checksum's field.
    pub fn encode(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("records have only text and numbers as keys");
        line.pop();
        with_trailer(line)
    }

    pub(crate) fn needs_upgrade(&self) -> bool {
        self.v == OLDEST_FORMAT
    }

    /// The reasons name a field at most. Values may be private.
    fn decode(line: &[u8]) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Version {
            v: u32,
        }
        let intact = has_checksum(line);
        let record = serde_json::from_slice::<Self>(line).ok();
        if let Some(record) = record.filter(|record| intact && (OLDEST_FORMAT..=FORMAT).contains(&record.v)) {
            return Ok(record);
        }
        let reason = match serde_json::from_slice::<Version>(line) {
            Ok(Version { v }) if v > FORMAT => return Err(Fault::Newer(v)),
            Ok(Version { v }) if intact && v < OLDEST_FORMAT => return Err(Fault::Unreleased(v)),
            Ok(_) => match serde_path_to_error::deserialize::<_, Self>(&mut serde_json::Deserializer::from_slice(line))
            {
                Err(error) => format!("`{}` does not have the form that a journal gives it", error.path()),
                Ok(_) => "its checksum does not match".to_owned(),
            },
            Err(_) => "it is not a journal record".to_owned(),
        };
        Err(Fault::Damaged(reason))
    }
}

enum Fault {
    Newer(u32),
    Unreleased(u32),
    Damaged(String),
}

fn with_trailer(mut body: Vec<u8>) -> Vec<u8> {
    body.extend(trailer(&body).bytes());
    body.push(b'\n');
    body
}

/// The line of a checkpoint, with its state [packed](crate::packed) if that is long. For a store across a network,
/// where every command downloads it.
pub(crate) fn packed_checkpoint(line: Vec<u8>) -> Vec<u8> {
    let key = line.get(..HEAD_LENGTH).and_then(|head| memmem::find(head, CHECKPOINT_KEY));
    let Some(key) = key.filter(|_| line.len() > LONG_CHECKPOINT) else { return line };
    // The event's closing brace comes before the trailer.
    let (head, state) = line[..line.trim_ascii_end().len() - TRAILER_LENGTH - 1].split_at(key + CHECKPOINT_KEY.len());
    with_trailer([head, format!("\"{}\"}}", pack(state)).as_bytes()].concat())
}

/// Each with its line feed, if it has one.
fn lines(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let line;
        (line, rest) = rest.split_at(memchr(b'\n', rest).map_or(rest.len(), |at| at + 1));
        (!line.is_empty()).then_some(line)
    })
}

/// What follows the last line feed.
fn last_line(bytes: &[u8]) -> &[u8] {
    &bytes[memrchr(b'\n', bytes).map_or(0, |at| at + 1)..]
}

/// Whether the first of these lines has such an event.
fn is_of_kind(lines: &[u8], kind: &str) -> bool {
    let head = lines[..lines.len().min(HEAD_LENGTH)].split(|&byte| byte == b'\n').next();
    String::from_utf8_lossy(head.unwrap_or_default()).contains(&format!("\"event\":{{\"{kind}\""))
}

fn trailer(body: &[u8]) -> String {
    format!("{CHECKSUM_KEY}{:08x}\"}}", crc32fast::hash(body))
}

fn has_checksum(line: &[u8]) -> bool {
    let line = line.trim_ascii_end();
    let split = line.len().checked_sub(TRAILER_LENGTH).map(|at| line.split_at(at));
    split.is_some_and(|(body, end)| end == trailer(body).as_bytes())
}

/// A run of records as a store holds it.
#[derive(Clone, Debug)]
pub struct Segment {
    /// Where it is, for error messages.
    pub place: String,
    pub bytes: Vec<u8>,
    /// The number that its first line has at that place.
    first_line: usize,
}

impl Segment {
    pub fn new(place: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self { place: place.into(), bytes, first_line: 1 }
    }

    /// In object storage, a checkpoint shares a write with the records before it. This gives those records, and the
    /// checkpoint as a segment of its own, which is empty if they end in none.
    pub(crate) fn halves(mut self) -> [Self; 2] {
        let whole = self.bytes.trim_ascii_end();
        let last = whole.len() - last_line(whole).len();
        let mut second = Self::new(&self.place, Vec::new());
        if last > 0 && is_of_kind(&self.bytes[last..], "checkpoint") {
            second.bytes = self.bytes.split_off(last);
            second.first_line = self.first_line + lines(&self.bytes).count();
        }
        [self, second]
    }

    /// Whether its first record needs none before it.
    pub fn starts_volume(&self) -> bool {
        self.starts_with("opened") || self.starts_with("checkpoint")
    }

    /// Whether its first record is of this kind.
    pub(crate) fn starts_with(&self, kind: &str) -> bool {
        is_of_kind(&self.bytes, kind)
    }

    /// The state at the start of the volume that it starts.
    pub(crate) fn first_state(&self) -> Result<State, Error> {
        let line = lines(&self.bytes).next().unwrap_or_default();
        fold(&[Self { place: self.place.clone(), bytes: line.to_vec(), first_line: self.first_line }])
    }

    /// All that it says, to be searched. A checkpoint may be packed, so it comes once more in the plain.
    pub fn text(&self) -> String {
        let checkpoint = self.starts_with("checkpoint").then(|| self.records(true).next()?.ok()).flatten();
        let plain = checkpoint.map(|(record, _)| record.encode()).unwrap_or_default();
        String::from_utf8_lossy(&[&self.bytes[..], &plain].concat()).into_owned()
    }

    /// The number of its first record.
    pub(crate) fn first_sequence(&self) -> Option<u64> {
        sequence(&self.bytes)
    }

    /// Its records, each with its line. Only a journal's last segment can have a torn tail.
    pub(crate) fn records(&self, is_last: bool) -> impl Iterator<Item = Result<(Record, usize), Error>> {
        let bytes = if is_last { self.whole() } else { &self.bytes };
        (self.first_line..).zip(lines(bytes)).map(|(line, text)| {
            let place = || self.place.clone();
            match Record::decode(text) {
                Ok(record) => Ok((record, line)),
                Err(Fault::Newer(format)) => Err(Error::Newer { place: place(), line, format }),
                Err(Fault::Unreleased(format)) => Err(Error::Unreleased { place: place(), line, format }),
                Err(Fault::Damaged(reason)) => Err(Error::Damaged { place: place(), line, reason }),
            }
        })
    }

    /// The bytes without a torn tail: a last line that has neither its line feed nor its checksum.
    pub fn whole(&self) -> &[u8] {
        let tail = last_line(&self.bytes);
        if has_checksum(tail) { &self.bytes } else { &self.bytes[..self.bytes.len() - tail.len()] }
    }
}

/// A state, while it is made of one segment after another.
#[derive(Clone, Default)]
pub(crate) struct Fold {
    state: State,
    needs_upgrade: bool,
}

impl Fold {
    pub fn take_in(
        &mut self,
        segment: &Segment,
        is_last: bool,
        visit: &mut impl FnMut(&Record, &State),
    ) -> Result<(), Error> {
        for read in segment.records(is_last) {
            let (record, line) = read?;
            if self.needs_upgrade && !record.needs_upgrade() {
                self.state.upgrade();
            }
            self.needs_upgrade = record.needs_upgrade();
            let damaged = |reason: Inconsistency| Error::Damaged {
                place: segment.place.clone(),
                line,
                reason: reason.to_string(),
            };
            self.state.apply(&record).map_err(damaged)?;
            visit(&record, &self.state);
        }
        Ok(())
    }

    pub fn finish(mut self) -> State {
        if self.needs_upgrade {
            self.state.upgrade();
        }
        self.state
    }
}

/// Folds the segments' records, and shows each to `visit` with the state after it.
pub fn replay(segments: &[Segment], mut visit: impl FnMut(&Record, &State)) -> Result<State, Error> {
    let mut fold = Fold::default();
    for (count, segment) in (1..).zip(segments) {
        fold.take_in(segment, count == segments.len(), &mut visit)?;
    }
    Ok(fold.finish())
}

/// The number of the record on the last of these lines, if it is intact. Decodes no event.
pub(crate) fn last_sequence(lines: &[u8]) -> Option<u64> {
    let line = last_line(lines.trim_ascii_end());
    sequence(line).filter(|_| has_checksum(line))
}

fn sequence(line: &[u8]) -> Option<u64> {
    let head = String::from_utf8_lossy(&line[..line.len().min(HEAD_LENGTH)]);
    head.split_once("\"seq\":")?.1.split_once(',')?.0.parse().ok()
}

/// The state that the segments fold to.
pub fn fold(segments: &[Segment]) -> Result<State, Error> {
    replay(segments, |_, _| ())
}

impl State {
    /// Applies `event`, and gives the record that says so.
    pub fn advance(&mut self, event: Event, at: Timestamp) -> Result<Record, Error> {
        let record = Record { v: FORMAT, seq: self.sequence.saturating_add(1), at, event };
        self.apply(&record)?;
        Ok(record)
    }

    /// The record that starts the next volume.
    pub fn checkpoint(self, at: Timestamp) -> Record {
        Record { v: FORMAT, seq: self.sequence.saturating_add(1), at, event: Event::Checkpoint(Box::new(self)) }
    }

    /// Refuses a copy that points elsewhere.
    pub fn authoritative(self) -> Result<Self, Error> {
        self.relocated.clone().map_or(Ok(self), |to| Err(Error::Relocated { to }))
    }
}
