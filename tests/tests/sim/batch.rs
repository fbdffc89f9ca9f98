use backstay_tests::sim::Batch;

/// A property that held over none of these would have held for nothing.
const EXERCISED: [&str; 38] = [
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
    "failed and rolled back",
    "failed journal write",
    "fault: half applied",
    "fault: late landing",
    "fault: lost reply",
    "fault: lost request",
    "fault: panic",
    "fault: rejection",
    "fault: stale read",
    "fault: throttling",
    "fault: very late landing",
    "held by a window",
    "interrupt",
    "move",
    "pending delete",
    "played twice",
    "refusal",
    "remnant",
    "replacement",
    "retained",
    "rollback",
    "settled by hand",
    "snapshot",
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
