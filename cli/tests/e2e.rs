//! Cargo builds a binary only for the tests of its own package. This target shares its name with the end-to-end
//! tests in `tests/`, so that whichever command selects those builds `backstay` too.

#[test]
fn the_binary_is_where_the_end_to_end_tests_look_for_it() {
    let test = std::env::current_exe().unwrap();
    assert_eq!(std::path::Path::new(env!("CARGO_BIN_EXE_backstay")).parent(), test.ancestors().nth(2));
}
