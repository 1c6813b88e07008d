use crate::bindings::kubehook::plugin::{reads, types};
use crate::{Object, Problem};

/// The objects of page after page. The next is fetched only once the last is used up, and an error ends it.
pub fn objects(
    fetch: impl Fn(Option<&str>) -> Result<reads::Page, types::Problem>,
) -> impl Iterator<Item = Result<Object, Problem>> {
    let mut page = Vec::new().into_iter();
    // The outer `None` is the end of the list, and the inner its start.
    let mut after: Option<Option<String>> = Some(None);
    std::iter::from_fn(move || {
        loop {
            if let Some(object) = page.next() {
                return Some(Ok(Object::owned(object)));
            }
            match fetch(after.take()?.as_deref()) {
                Ok(reads::Page { objects, next }) => (page, after) = (objects.into_iter(), next.map(Some)),
                Err(problem) => return Some(Err(problem.into())),
            }
        }
    })
}
