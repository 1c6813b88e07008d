//! The benchmark's kube-rs peer: a typed reflector of Pods, on the cluster in `KUBECONFIG`.

use std::pin::pin;

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::reflector::{self, ObjectRef};
use kube::runtime::watcher::{self, Event};
use kube::runtime::{WatchStreamExt, watcher as watch};
use kube::{Api, Client};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<()> {
    let every: u64 = std::env::args().nth(1).context("usage: kube-rs-peer EVERY")?.parse()?;
    let (cache, writer) = reflector::store();
    let pods = watch(Api::<Pod>::all(Client::try_default().await?), watcher::Config::default());
    let mut pods = pin!(pods.default_backoff().modify(|pod| pod.metadata.managed_fields = None).reflect(writer));
    // A relist brings unchanged Pods too. Until it ends, the cache has the versions from before it.
    let is_known = |pod: &Pod| {
        let cached = cache.get(&ObjectRef::from_obj(pod));
        cached.is_some_and(|cached| cached.metadata.resource_version == pod.metadata.resource_version)
    };

    let (mut events, mut denied) = (0, 0);
    while let Some(event) = pods.next().await {
        let pod = match event {
            Ok(Event::Apply(pod)) => pod,
            Ok(Event::InitApply(pod)) if !is_known(&pod) => pod,
            Ok(_) => continue,
            Err(error) => {
                eprintln!("{error}");
                continue;
            }
        };
        let images = pod.spec.iter().flat_map(|spec| &spec.containers).filter_map(|container| container.image.as_ref());
        denied += images.filter(|image| !image.starts_with("registry.example.com/")).count();
        events += 1;
        if events % every == 0 {
            println!("{events} {denied}");
        }
    }
    Ok(())
}
