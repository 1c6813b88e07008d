//! One module's compilation, which every caller with the same bytes shares.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmtime::component::Component;

/// How long a compilation goes on with no caller. A change of settings replaces one caller with the next.
const GRACE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Compilation {
    /// The result. The thread that compiles holds the lock meanwhile.
    pub component: Mutex<Option<Component>>,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    count: usize,
    last_left: Option<Instant>,
}

/// A caller that waits for a compilation.
pub struct Waiter(Arc<Compilation>);

impl Compilation {
    /// Keeps the compilation going until the result is dropped.
    pub fn add_waiter(self: &Arc<Self>) -> Waiter {
        self.waiters.lock().count += 1;
        Waiter(Arc::clone(self))
    }

    /// Whether nobody has waited for longer than the grace period.
    pub fn is_abandoned(&self) -> bool {
        let waiters = self.waiters.lock();
        waiters.count == 0 && waiters.last_left.is_some_and(|left| left.elapsed() > GRACE)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut waiters = self.0.waiters.lock();
        waiters.count -= 1;
        waiters.last_left = Some(Instant::now());
    }
}
