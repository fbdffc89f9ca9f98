use super::*;

/// The line with an edit, and with the checksum that goes with it.
fn forged(line: &[u8], from: &str, to: &str) -> Vec<u8> {
    let line = std::str::from_utf8(line).unwrap();
    assert!(line.contains(from), "{from} is not in {line}");
    let body = line[..line.rfind(",\"crc\"").unwrap()].replacen(from, to, 1);
    format!("{body},\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body.as_bytes())).into_bytes()
}

fn refusal(lines: &[Vec<u8>]) -> String {
    let message = fold(&segment(lines.concat())).unwrap_err().to_string();
    assert!(!message.contains(PRIVATE), "{message}");
    message
}

fn with_third_line_edited(from: &str, to: &str) -> String {
    let mut lines = lines(first_run());
    lines[2] = forged(&lines[2], from, to);
    refusal(&lines)
}

#[test]
fn each_record_is_one_line_of_plain_json_that_reads_back_the_same() {
    let lines = lines(first_run());
    for (seq, line) in (1..).zip(&lines) {
        assert_eq!(line.iter().position(|&byte| byte == b'\n'), Some(line.len() - 1));
        let record: Value = serde_json::from_slice(line).unwrap();
        assert_eq!(record.as_object().unwrap().keys().collect::<Vec<_>>(), ["v", "seq", "at", "event", "crc"]);
        assert_eq!((&record["v"], &record["seq"]), (&json!(FORMAT), &json!(seq)));
    }
    let mut events = Vec::new();
    replay(&segment(lines.concat()), |record, _| events.push(record.event.clone())).unwrap();
    assert_eq!(events, first_run());
}

#[test]
fn a_tail_torn_at_any_byte_costs_only_the_torn_record() {
    let lines = lines(first_run());
    for (before, line) in lines.iter().enumerate() {
        for kept in 0..line.len() {
            let torn = [&lines[..before].concat(), &line[..kept]].concat();
            let only_lacks_its_line_feed = kept + 1 == line.len();
            assert_eq!(fold(&segment(torn)).unwrap().sequence, before as u64 + u64::from(only_lacks_its_line_feed));
        }
    }
}

#[test]
fn a_changed_byte_in_any_whole_line_is_refused_with_that_line() {
    let lines = lines(first_run());
    for (index, line) in lines.iter().enumerate() {
        for at in 0..line.len() - 1 {
            let mut damaged = lines.clone();
            damaged[index][at] ^= 1;
            let message = refusal(&damaged);
            assert!(message.starts_with(&format!("here:{}: ", index + 1)), "{message}");
        }
    }
}

#[test]
fn a_field_of_the_wrong_type_is_named_and_not_quoted() {
    let message = with_third_line_edited("\"tags\":{}", &format!("\"tags\":\"{PRIVATE}\""));
    assert!(message.starts_with("here:3: ") && message.contains("`event.intent.settings.tags`"), "{message}");
    let message = with_third_line_edited("\"native\"", &format!("\"{PRIVATE}\""));
    assert!(message.contains("`event.intent.provisionedBy`"), "{message}");
}

#[test]
fn an_unknown_field_is_refused_rather_than_dropped() {
    let message = with_third_line_edited("\"token\"", &format!("\"extra\":\"{PRIVATE}\",\"token\""));
    assert!(message.starts_with("here:3: the journal is damaged: `event.intent"), "{message}");
}

#[test]
fn a_newer_format_is_refused_as_such_whatever_its_events() {
    let mut lines = lines(first_run());
    lines[2] = forged(&forged(&lines[2], &format!("\"v\":{FORMAT}"), "\"v\":99"), "\"intent\"", "\"novelty\"");
    assert_eq!(refusal(&lines), "here:3: the journal has format 99, which is newer than this backstay");
}

#[test]
fn a_format_that_was_never_released_is_refused_as_such() {
    for format in [1, 2] {
        let message = with_third_line_edited(&format!("\"v\":{FORMAT}"), &format!("\"v\":{format}"));
        assert_eq!(message, format!("here:3: the journal has format {format}, which no release of backstay wrote"));
    }
}

#[test]
fn a_record_that_is_missing_repeated_or_out_of_place_is_refused() {
    let whole = lines(first_run());
    for (order, line) in [(&[0, 1, 3, 4][..], 3), (&[0, 1, 1, 2], 3), (&[1, 2], 1), (&[0, 2, 1], 2)] {
        let message = refusal(&order.iter().map(|&index| whole[index].clone()).collect::<Vec<_>>());
        assert!(message.starts_with(&format!("here:{line}: ")) && message.contains("number"), "{message}");
    }
}

#[test]
fn only_the_last_segment_may_be_torn() {
    let lines = lines(first_run());
    let [early] = segment([&lines[0][..], &lines[1][..20]].concat());
    let [late] = segment(lines[1].clone());
    assert!(matches!(fold(&[early, late]), Err(Error::Damaged { line: 2, .. })));
}

#[test]
fn a_checkpoint_must_agree_with_the_records_before_it_and_with_itself() {
    let mut lines = lines(first_run());
    let state = fold(&segment(lines.concat())).unwrap();
    let checkpoint = state.clone().checkpoint(NOW).encode();
    assert_eq!(fold(&segment(checkpoint.clone())).unwrap(), State { sequence: 6, ..state });
    let unsound = forged(&checkpoint, "\"current\":{\"Jobs\":1}", "\"current\":{\"Jobs\":2}");
    assert!(refusal(&[unsound]).contains("does not have"));
    lines.push(forged(&checkpoint, "\"stackProtected\":false", "\"stackProtected\":true"));
    assert!(refusal(&lines).contains("here:6: the journal is damaged: it disagrees"));
}
