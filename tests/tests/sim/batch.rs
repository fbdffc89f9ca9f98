use backstay_tests::sim::Batch;

/// A property that held over none of these would have held for nothing.
const EXERCISED: [&str; 56] = [
    "adoption committed",
    "adoption rolled back",
    "checkpoint",
    "collision",
    "commit",
    "commit window",
    "converged",
    "cooldown",
    "crash in apply",
    "crash in cleanup",
    "crash in recovery",
    "crash in rollback",
    "create found again",
    "delete first",
    "deleted by hand",
    "deployed over hand edits",
    "drift accepted",
    "drift reverted",
    "edited by hand",
    "failed and rolled back",
    "failed journal write",
    "fault: 409",
    "fault: half applied",
    "fault: late landing",
    "fault: late put",
    "fault: lost put reply",
    "fault: lost reply",
    "fault: lost request",
    "fault: panic",
    "fault: rejection",
    "fault: stale read",
    "fault: throttling",
    "fault: very late landing",
    "hand edits restored",
    "held by a window",
    "intent restated",
    "intent withdrawn",
    "interrupt",
    "late put before the fence",
    "late put refused",
    "move",
    "pending delete",
    "played twice",
    "refusal",
    "remnant",
    "replacement",
    "retained",
    "rollback",
    "rollback --to",
    "settled by hand",
    "snapshot",
    "stale writer",
    "stranger",
    "taken back",
    "torn journal write",
    "type change",
];

#[test]
fn generated_histories_violate_no_property_and_exercise_everything() {
    let tally = Batch { seed: 0, histories: 600, threads: 2 }.run().unwrap_or_else(|failure| panic!("{failure}"));
    let missing: Vec<_> = EXERCISED.iter().filter(|what| tally.of(what) == 0).collect();
    assert!(missing.is_empty(), "{missing:?} never happened: {tally:?}");
}

/// Each has found a fault: a retained resource taken back with the settings of an older revision; a call of a recovered
/// create landing on its successor; the deletion of what an orphan still reads; a deleted resource taken back on a
/// stale read; a reader pointed back at a deleted resource; a deleted reader made again from a stale record; a
/// rollback that replaced a reader which its run had not touched.
#[test]
fn rare_histories_beyond_the_quick_batch_violate_no_property() {
    for seed in [2520, 3703, 4011, 4513, 6039, 7154, 25868, 76741] {
        Batch { seed, histories: 1, threads: 1 }.run().unwrap_or_else(|failure| panic!("{failure}"));
    }
}
