//! Reads a list page as it arrives. A server may ignore `limit`, so one page can be a whole cluster's objects.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use tracing::warn;

use super::wire::bad_response;
use crate::json::{Malformed, Scanner};
use crate::{DecodeError, Decoder, Object, Page, Query, SourceError};

const MAX_PAGE_BYTES: u64 = 2 << 30;
const MAX_PAGE_ITEMS: usize = 1_000_000;
/// The longest item whose end is looked for. One that is only past the limit of an object is skipped by name.
const MAX_ITEM_BYTES: usize = 64 << 20;
/// How much text is collected before it is read.
const BATCH_BYTES: usize = 128 << 10;
/// How many of a page's unreadable items get a warning of their own.
const MAX_WARNINGS: usize = 10;

/// Where the unread text starts.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Members,
    Items,
    End,
}

/// What one step has read.
enum Part<'a> {
    /// Brackets or a member of no interest, after which the reader is in this place.
    Other(Place),
    Metadata(&'a str),
    Item(Result<Object, DecodeError>),
}

/// Turns the chunks of a list's body into a page.
pub struct PageReader<'a> {
    query: &'a Query,
    utf8: encoding_rs::Decoder,
    decoder: Decoder,
    place: Place,
    unread: String,
    /// The length of `unread` at which it is read next. It doubles while an item is incomplete, so time stays linear.
    due: usize,
    received_bytes: u64,
    read_bytes: usize,
    items: usize,
    skipped: usize,
    metadata: ListMeta,
    page: Page,
}

impl<'a> PageReader<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self {
            query,
            utf8: encoding_rs::UTF_8.new_decoder_without_bom_handling(),
            decoder: query.decoder(),
            place: Place::Start,
            unread: String::new(),
            due: BATCH_BYTES,
            received_bytes: 0,
            read_bytes: 0,
            items: 0,
            skipped: 0,
            metadata: ListMeta::default(),
            page: Page::default(),
        }
    }

    pub fn feed(&mut self, chunk: &[u8]) -> Result<(), SourceError> {
        self.received_bytes += chunk.len() as u64;
        if self.received_bytes > MAX_PAGE_BYTES {
            return Err(too_large(&format!("{} GiB", MAX_PAGE_BYTES >> 30)));
        }
        self.unread.reserve(self.utf8.max_utf8_buffer_length(chunk.len()).unwrap_or_default());
        let _ = self.utf8.decode_to_string(chunk, &mut self.unread, false);
        if self.unread.len() < self.due {
            return Ok(());
        }
        // Malformed text may only be incomplete, until it is too long for that.
        self.read_complete_parts()?;
        if self.unread.len() > MAX_ITEM_BYTES {
            let limit = MAX_ITEM_BYTES >> 20;
            return Err(bad_response(format!("a list has an item that does not end within the limit of {limit} MiB")));
        }
        self.due = (2 * self.unread.len()).clamp(BATCH_BYTES, MAX_ITEM_BYTES + 1);
        Ok(())
    }

    /// Takes the objects that have been read so far.
    pub fn drain(&mut self) -> impl Iterator<Item = Object> {
        self.page.objects.drain(..)
    }

    pub fn finish(mut self) -> Result<Page, SourceError> {
        if let Some(malformed) = self.read_complete_parts()? {
            return Err(bad_response(malformed));
        }
        if self.skipped > MAX_WARNINGS {
            warn!("skipped {} more objects in the list of {}", self.skipped - MAX_WARNINGS, self.query);
        }
        // Without this check, any JSON object would read as an empty list, and delete the whole cache.
        let version = self.metadata.resource_version.ok_or_else(|| bad_response("the list has no resourceVersion"))?;
        Ok(Page { version, next: self.metadata.continue_.filter(|token| !token.is_empty()), ..self.page })
    }

    /// Reads and drops as much text as possible. Unless the list has ended, returns why the next part cannot be read.
    pub(crate) fn read_complete_parts(&mut self) -> Result<Option<Malformed>, SourceError> {
        let mut text = std::mem::take(&mut self.unread);
        let mut scanner = Scanner::new(&text);
        let mut length = 0;
        while self.place != Place::End {
            match scanner.spanned(|scanner| self.next_part(scanner)) {
                Ok((part, span)) => {
                    length += span.len();
                    self.keep(part)?;
                }
                Err(malformed) => {
                    let malformed = malformed.after(self.read_bytes);
                    text.drain(..length);
                    self.read_bytes += length;
                    self.unread = text;
                    return Ok(Some(malformed));
                }
            }
        }
        Ok(None)
    }

    fn next_part<'t>(&mut self, scanner: &mut Scanner<'t>) -> Result<Part<'t>, Malformed> {
        let part = match self.place {
            Place::Start => scanner.expect(b'{').map(|()| Part::Other(Place::Members))?,
            Place::Items if scanner.next_element()? => Part::Item(self.decoder.read(scanner)?),
            Place::Items => Part::Other(Place::Members),
            Place::Members | Place::End => match scanner.next_key()?.map(|key| key.text()).as_deref() {
                None => return Ok(Part::Other(Place::End)),
                Some("metadata") => Part::Metadata(scanner.value()?),
                Some("items") if scanner.eat(b'[')? => Part::Other(Place::Items),
                Some(_) => scanner.value().map(|_| Part::Other(Place::Members))?,
            },
        };
        // A number or a literal at the end of the text may go on in the next chunk.
        scanner.peek()?;
        Ok(part)
    }

    fn keep(&mut self, part: Part<'_>) -> Result<(), SourceError> {
        match part {
            Part::Other(place) => self.place = place,
            Part::Metadata(json) => self.metadata = serde_json::from_str(json).map_err(bad_response)?,
            Part::Item(_) if self.items + self.skipped == MAX_PAGE_ITEMS => {
                return Err(too_large(&format!("{MAX_PAGE_ITEMS} objects")));
            }
            Part::Item(Ok(object)) => {
                self.items += 1;
                self.page.objects.push(object);
            }
            Part::Item(Err(error)) => {
                self.skipped += 1;
                if self.skipped <= MAX_WARNINGS {
                    warn!("skipped an object in the list of {}: {error}", self.query);
                }
                if let DecodeError::TooLarge(key) = error {
                    self.page.unreadable.push(key);
                }
            }
        }
        Ok(())
    }
}

fn too_large(limit: &str) -> SourceError {
    bad_response(format!(
        "one page of a list is larger than the limit of {limit}; narrow the subscription with namespaces or a selector"
    ))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Kind, Projection, Resource};

    fn config_maps() -> Query {
        Query::all(Arc::new(Resource::built_in(&Kind::new("v1", "ConfigMap").unwrap()).unwrap()))
    }

    fn page(body: &str) -> Result<Page, SourceError> {
        let query = config_maps();
        let mut reader = PageReader::new(&query);
        reader.feed(body.as_bytes())?;
        reader.finish()
    }

    #[test]
    fn a_deep_or_nameless_item_does_not_fail_its_page() {
        let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        let body = format!(
            r#"{{"items":[{{"metadata":{{"name":"a"}},"spec":{deep}}},7,{{}},{{"metadata":{{"name":"b"}}}}],
                "metadata":{{"resourceVersion":"5","continue":""}}}}"#
        );
        let page = page(&body).unwrap();
        assert_eq!(format!("{:?}", page.objects), "[ConfigMap/a@, ConfigMap/b@]");
        assert_eq!((page.version.as_str(), page.next), ("5", None));
    }

    #[test]
    fn objects_can_be_taken_before_their_page_ends() {
        let query = config_maps();
        let item = format!(r#"{{"metadata":{{"name":"a"}},"data":"{}"}},"#, "x".repeat(10_000));
        let mut reader = PageReader::new(&query);
        reader.feed(br#"{"items":["#).unwrap();
        let mut taken = 0;
        for fed in 1..=500 {
            reader.feed(item.as_bytes()).unwrap();
            taken += reader.drain().count();
            assert!(fed - taken < 20, "{fed} {taken}");
        }
    }

    #[test]
    fn json_that_is_not_a_list_is_an_error_and_not_an_empty_list() {
        assert!(page(r#"{"status":"ok"}"#).unwrap_err().message.contains("no resourceVersion"));
    }

    #[test]
    fn a_page_is_refused_past_its_limit_in_bytes_and_its_text_is_not_kept() {
        let query = Query { projection: Projection::metadata_only(), ..config_maps() };
        let item = format!(r#"{{"metadata":{{"name":"a"}},"data":"{}"}},"#, "x".repeat((1 << 20) - 100));
        let mut reader = PageReader::new(&query);
        reader.feed(br#"{"items":["#).unwrap();
        (0..2048).for_each(|_| reader.feed(item.as_bytes()).unwrap());
        assert!(reader.unread.capacity() < 16 << 20);
        assert!(reader.feed(item.as_bytes()).unwrap_err().message.contains("larger than the limit of 2 GiB"));
    }
}
