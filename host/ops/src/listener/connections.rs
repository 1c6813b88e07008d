//! Limits the number of connections. An idle one makes room for a new one, so that idle peers cannot shut others out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// While every connection has a request, this is how often the next idle one is looked for.
const EVICTION_INTERVAL: Duration = Duration::from_millis(20);

pub struct Connections {
    permits: Arc<Semaphore>,
    idle: Arc<Mutex<IdleList>>,
}

/// The connections that have no request, in the order in which they became idle.
#[derive(Default)]
struct IdleList {
    connections: BTreeMap<u64, CancellationToken>,
    last_position: u64,
}

/// One connection's place. It starts idle.
pub struct Connection {
    /// Cancelled when the connection must close.
    pub evicted: CancellationToken,
    idle: Arc<Mutex<IdleList>>,
    position: Mutex<u64>,
    _permit: OwnedSemaphorePermit,
}

impl Connections {
    pub fn new(limit: usize) -> Self {
        Self { permits: Arc::new(Semaphore::new(limit)), idle: Arc::default() }
    }

    /// Waits for a place. At the limit, it evicts the connection that has been idle the longest.
    pub async fn admit(&self) -> Connection {
        loop {
            if self.permits.available_permits() == 0
                && let Some((_, oldest)) = self.idle.lock().connections.pop_first()
            {
                oldest.cancel();
            }
            if let Ok(Ok(permit)) = timeout(EVICTION_INTERVAL, Arc::clone(&self.permits).acquire_owned()).await {
                let connection = Connection {
                    evicted: CancellationToken::new(),
                    idle: Arc::clone(&self.idle),
                    position: Mutex::default(),
                    _permit: permit,
                };
                connection.mark_idle();
                return connection;
            }
        }
    }
}

impl Connection {
    /// Keeps the connection from being evicted while `answer` runs.
    pub async fn while_busy<T>(&self, answer: impl Future<Output = T>) -> T {
        self.mark_busy();
        let response = answer.await;
        self.mark_idle();
        response
    }

    fn mark_idle(&self) {
        let mut idle = self.idle.lock();
        idle.last_position += 1;
        let position = idle.last_position;
        idle.connections.insert(position, self.evicted.clone());
        *self.position.lock() = position;
    }

    fn mark_busy(&self) {
        let position = *self.position.lock();
        self.idle.lock().connections.remove(&position);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.mark_busy();
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_longest_idle_connection_makes_room_and_a_busy_one_never_does() {
        let connections = Connections::new(3);
        let mut tasks = Vec::new();
        for is_busy in [true, false, false] {
            let connection = connections.admit().await;
            tasks.push(tokio::spawn(async move {
                let serve =
                    async { if is_busy { connection.while_busy(pending::<()>()).await } else { pending().await } };
                connection.evicted.run_until_cancelled(serve).await;
            }));
            tokio::task::yield_now().await;
        }
        let _newest = connections.admit().await;
        assert_eq!(Vec::from_iter(tasks.iter().map(|task| task.is_finished())), [false, true, false]);
    }
}
