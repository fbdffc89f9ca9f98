//! Resource schemas.

#[derive(Debug)]
pub struct Schema {
    pub type_name: String,
}
