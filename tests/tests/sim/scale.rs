//! Large stacks. Time is not judged here: only that they work, and what they write.

use backstay_tests::sim::{Scale, Shape, block_on};

fn journal_bytes(resources: usize, shape: Shape) -> u64 {
    let mut bytes = 0;
    block_on(Scale { resources, shape }.run(|cost| bytes += cost.bytes)).unwrap();
    bytes
}

#[test]
fn the_journal_grows_in_step_with_the_stack() {
    for shape in [Shape::Wide, Shape::Chain, Shape::Hub] {
        let (small, large) = (journal_bytes(150, shape), journal_bytes(600, shape));
        assert!(large < 5 * small, "{shape:?}: {small} bytes, then {large}");
    }
}
