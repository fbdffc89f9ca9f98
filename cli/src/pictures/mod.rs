//! Documents for other programs to draw: the graph of a stack, and the page of a run.

pub mod graph;
pub mod report;
