//! Single requests to a source.

use kubehook_cluster::{LabelSelector, PageRequest, Projection, Query, Reason, Source, SourceError};

use crate::Options;

/// The version that the source has now, from a list of one object.
pub(crate) async fn current_version(source: &dyn Source, query: &Query) -> Result<String, SourceError> {
    // Without a label selector, the server stops at the first object. The field selector stays, since RBAC may allow
    // only one name.
    let any = Query { labels: LabelSelector::default(), projection: Projection::metadata_only(), ..query.clone() };
    Ok(source.list(&any, PageRequest { limit: 1, after: None }).await?.version)
}

/// Fails if `answer` takes longer than [`Options::silence`].
pub(crate) async fn fail_if_silent<T>(options: &Options, answer: impl Future<Output = T>) -> Result<T, SourceError> {
    tokio::select! {
        biased;
        answer = answer => Ok(answer),
        () = options.clock.sleep(options.silence) => {
            Err(SourceError::new(Reason::Silent, format!("the API server sent nothing for {:?}", options.silence)))
        }
    }
}
