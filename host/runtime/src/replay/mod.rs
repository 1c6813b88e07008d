//! Makes calls again on instances of their own, which get recorded answers and send nothing.

mod decode;
mod encode;
mod format;
mod observed;
mod replayer;
mod scripted;

pub use self::encode::{LAST_APPLIED, StepEncoder};
pub use self::format::{CallStep, ServedKind};
pub use self::observed::{Observed, body_value, finding_value, header_values};
pub use self::replayer::Replayer;
pub use self::scripted::Replay;
