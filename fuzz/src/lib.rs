//! What the fuzz targets do with an input. None of it may panic, whatever the bytes.

mod stand_ins;

use backstay_engine::command;
use backstay_engine::command::TemplateInput;
use backstay_engine::plan::Selection;
use backstay_engine::run::Options;
use backstay_engine::template::Template;
use backstay_journal::{FORMAT, Segment, State, fold, history};

use stand_ins::Memory;

/// Parses and validates a template. One that is valid is deployed to a cloud that accepts everything, and the
/// journal of that must open again.
pub fn template(bytes: &[u8]) {
    let Ok(template) = Template::parse("fuzz.yaml", bytes) else { return };
    let findings = template.validate();
    if findings.iter().any(|finding| finding.is_error() || finding.to_string().is_empty()) {
        return;
    }
    let memory = Memory::default();
    let input = TemplateInput {
        template: &template,
        wires: std::collections::BTreeMap::new(),
        parameters: [].into(),
        tags: backstay_engine::command::StackTags::default(),
    };
    let _ = block_on(command::deploy(&memory.engine(), input, Vec::new()).run(&Options::default()));
    memory.assert_opens();
}

/// Decodes bytes as a journal. A state that they give survives a checkpoint unchanged.
pub fn decode(bytes: &[u8]) {
    let segments = [segment(bytes.to_vec())];
    assert_eq!(history::entries(&segments).is_ok(), fold(&segments).is_ok());
    let Some(state) = fold(&segments).ok().filter(|state| state.stack.is_some() && state.sequence < u64::MAX) else {
        return;
    };
    let checkpoint = state.clone().checkpoint(jiff::Timestamp::UNIX_EPOCH).encode();
    let reopened = fold(&[segment(checkpoint)]).expect("a checkpoint of a state that was accepted");
    assert_eq!(State { sequence: state.sequence, ..reopened }, state);
}

/// Gives each line a right number and checksum, so that changes reach the fold. A journal that is accepted is then
/// rolled back and destroyed, and must still open.
pub fn replay(bytes: &[u8]) {
    let journal = mend(bytes);
    decode(&journal);
    if fold(&[segment(journal.clone())]).is_err() {
        return;
    }
    let memory = Memory::holding(journal);
    let engine = memory.engine();
    block_on(async {
        let options = Options { allow_data_loss: Selection::all(), ..Options::default() };
        let _ = command::rollback(&engine, true).dry_run(&options).await;
        let _ = command::rollback(&engine, true).run(&options).await;
        let _ = command::destroy(&engine).run(&options).await;
    });
    memory.assert_opens();
}

fn mend(bytes: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(bytes);
    let events = text.lines().filter_map(|line| Some(line.split_once("\"event\":")?.1.rsplit_once(",\"crc\"")?.0));
    let line = |(seq, event): (u64, &str)| {
        let body = format!(r#"{{"v":{FORMAT},"seq":{seq},"at":"1970-01-01T00:00:00Z","event":{event}"#);
        format!("{body},\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body.as_bytes())).into_bytes()
    };
    (1..).zip(events).flat_map(line).collect()
}

fn segment(bytes: Vec<u8>) -> Segment {
    Segment::new("journal", bytes)
}

/// On paused time, so that the engine's waits cost nothing.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime").block_on(work)
}
