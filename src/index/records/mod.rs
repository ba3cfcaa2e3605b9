//! Where torch's records of each compile lie. The scan notes little, and they are read when they are asked for.

mod read;
mod scan;

use std::sync::Arc;

pub use self::read::Located;
pub(super) use self::scan::RecordScan;
use super::Place;
use crate::model::Origin;
use crate::parse::record::logged::{LoggedRecord, Moment};

/// Records of one compile.
#[derive(Clone)]
pub struct RecordsEntry {
    pub origin: Origin,
    pub place: Place,
    pub moment: Moment,
    /// The one message of TORCH_LOGS that stands here. Without it, this is all of a TORCH_TRACE log from here
    /// to the next such entry.
    logged: Option<&'static LoggedRecord>,
}

impl RecordsEntry {
    pub fn is_traced(&self) -> bool {
        self.logged.is_none()
    }
}

/// A TORCH_TRACE log names a file once, and from then on by its number.
#[derive(Clone)]
pub struct NumberedFile {
    pub pid: Option<u32>,
    pub number: u64,
    pub offset: u64,
    pub name: Arc<str>,
}
