//! The arguments that pick objects as kubectl's do.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use kubehook_cluster::{ApiServer, FieldSelector, LabelSelector, Projection, Query};
use kubehook_informer::{Informer, Informers, Options};

use crate::cluster::{ServerArgs, parse_namespace};

#[derive(clap::Args)]
pub struct Selection {
    /// A kind as kubectl spells it, and perhaps the name of one object.
    ///
    /// deploy, deployment, deployments, Deployment, deployments.apps and deployments.v1.apps all name one kind. Custom
    /// resources work too. A named object need not exist yet. Without a name, every object of the kind is selected.
    #[arg(value_name = "KIND[/NAME]")]
    kind: String,

    /// The object's name, if it does not follow a slash
    name: Option<String>,

    /// The namespace [default: that of the context]
    #[arg(short, long, value_name = "NS", value_parser = parse_namespace)]
    namespace: Option<String>,

    /// Select objects in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    /// Select only objects with these labels, such as 'app=web,tier in (a,b)'.
    ///
    /// An object that stops matching counts as deleted.
    #[arg(short = 'l', long)]
    selector: Option<LabelSelector>,

    /// Select every object of the kind, which is the default without a name; accepted because kubectl requires it
    #[arg(long, conflicts_with_all = ["name", "selector"])]
    all: bool,

    #[command(flatten)]
    server: ServerArgs,
}

impl Selection {
    /// Connects, and starts the informer for the selected objects.
    pub async fn informer(&self, projection: Projection) -> Result<Informer> {
        let (kind, name) = self.kind_and_name()?;
        let server = ApiServer::connect(&self.server.options()).await?;
        let resource = server.resolve_name(kind).await?;
        let namespace = self.namespace.as_deref().unwrap_or(server.default_namespace());
        let query = Query {
            namespace: (resource.namespaced && !self.all_namespaces).then(|| namespace.to_owned()),
            labels: self.selector.clone().unwrap_or_default(),
            fields: name.map(FieldSelector::name).unwrap_or_default(),
            projection,
            ..Query::all(resource)
        };
        Ok(Informers::new(Arc::new(server), Options::default()).informer(query))
    }

    fn kind_and_name(&self) -> Result<(&str, Option<&str>)> {
        let (kind, name) = match (self.kind.split_once('/'), self.name.as_deref()) {
            (Some(_), Some(second)) => {
                bail!("{:?} and {second:?} are two names\ngive one, or select several with -l", self.kind)
            }
            (Some((kind, name)), None) => (kind, Some(name)),
            (None, name) => (self.kind.as_str(), name),
        };
        ensure!(!kind.is_empty() && !kind.contains(','), "{kind:?} is not one kind, such as pods or deployments.apps");
        if let Some(name) = name {
            ensure!(
                !name.is_empty() && !name.contains('/'),
                "{name:?} cannot be a name\nwrite KIND, KIND/NAME or KIND NAME"
            );
            ensure!(!self.all, "--all cannot be used with a name");
        }
        Ok((kind, name))
    }
}
