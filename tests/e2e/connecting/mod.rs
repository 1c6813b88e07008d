//! How the host connects and authenticates, and what it makes of the answers.

mod admission;
mod answers;
mod kubectl;
mod lab;
mod network;
mod pauses;
pub mod pki;
mod proxy;
mod renewal;

use std::path::PathBuf;

use kubehook_cluster::{ApiServer, ConnectOptions};

async fn connect(kubeconfig: PathBuf) -> ApiServer {
    ApiServer::connect(&ConnectOptions { kubeconfig: Some(kubeconfig), context: None }).await.unwrap()
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Runtime::new().unwrap().block_on(future)
}
