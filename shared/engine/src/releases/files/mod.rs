//! The objects that drops and templates name.

mod copies;
mod names;
mod read;

pub use self::{
    copies::{file_name, keep, keep_running, kept, lasting_file, recorded_text},
    names::{check_reach, parse_url, within_target},
    read::{download, expectation, identify, is_intact, missing, read_package, read_text},
};
