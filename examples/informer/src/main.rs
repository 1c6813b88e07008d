//! Prints each change to a ConfigMap, with how many its namespace then has.
//!
//! `cargo run --release --bin informer-example` uses the cluster that kubectl would.

use std::sync::Arc;

use kubehook_informer::cluster::{ApiServer, ConnectOptions, Kind, Query};
use kubehook_informer::{HandlerOptions, Informers, Options, Outcome};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let server = ApiServer::connect(&ConnectOptions::default()).await?;
    let informers = Informers::new(Arc::new(server), Options::default());
    let config_maps = informers.informer(Query::all(informers.resolve(&Kind::new("v1", "ConfigMap")?).await?));
    config_maps.add_index("namespace", |object| object.key().namespace().map(str::to_owned).into_iter().collect())?;
    config_maps.sync_or_error(None).await?;

    let cache = config_maps.clone();
    let _handler = config_maps.add_handler(HandlerOptions::default(), move |event| {
        let siblings =
            cache.by_index("namespace", event.object.key().namespace().unwrap_or_default()).unwrap_or_default();
        println!("{} {} ({} in its namespace)", event.change.kind().as_str(), event.object.key(), siblings.len());
        async { Outcome::Done }
    });
    Ok(tokio::signal::ctrl_c().await?)
}
