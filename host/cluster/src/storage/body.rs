//! An object's JSON, plain or compressed.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// How much decompressed text is kept after its last reader, so that a call which reads an object again finds it.
const RECENT_BYTES: usize = 2 << 20;

static RECENT: Mutex<RecentTexts> = Mutex::new(RecentTexts { texts: VecDeque::new(), bytes: 0 });

/// Plain JSON. A `String` is freed with its last strong reference, while a `str` would stay for each weak one.
pub type Text = Arc<String>;

pub enum Body {
    Plain(Text),
    Compressed {
        bytes: Box<[u8]>,
        dictionary: Text,
        /// The plain text, while anyone holds it.
        plain: Weak<String>,
    },
}

struct RecentTexts {
    texts: VecDeque<Text>,
    bytes: usize,
}

impl Body {
    /// The compressed form of `text`, unless that would save less than a quarter.
    pub fn compressed(text: &Text, dictionary: Text) -> Option<Self> {
        let bytes = lz4_flex::block::compress_with_dict(text.as_bytes(), dictionary.as_bytes());
        let is_smaller = bytes.len() <= text.len() / 4 * 3;
        // A copy has its own size, while a vector that shrinks may keep its first allocation.
        is_smaller.then(|| Self::Compressed { bytes: bytes.as_slice().into(), dictionary, plain: Arc::downgrade(text) })
    }

    /// The plain text, which has `length` bytes.
    pub fn text(&mut self, length: usize) -> Text {
        match self {
            Self::Plain(text) => Arc::clone(text),
            Self::Compressed { bytes, dictionary, plain } => plain.upgrade().unwrap_or_else(|| {
                let json = lz4_flex::block::decompress_with_dict(bytes, length, dictionary.as_bytes());
                let json = json.expect("the bytes were compressed with this dictionary");
                let text = Arc::new(String::from_utf8(json).expect("the bytes were compressed from a string"));
                *plain = Arc::downgrade(&text);
                RECENT.lock().push(Arc::clone(&text));
                text
            }),
        }
    }
}

impl RecentTexts {
    fn push(&mut self, text: Text) {
        while self.bytes + text.len() > RECENT_BYTES
            && let Some(oldest) = self.texts.pop_front()
        {
            self.bytes -= oldest.len();
        }
        self.bytes += text.len();
        self.texts.push_back(text);
    }
}
