//! cloud_control
