//! The write-ahead journal of a stack, and the state that it folds to. Knows no templates and no AWS.

mod object;

pub use object::*;
