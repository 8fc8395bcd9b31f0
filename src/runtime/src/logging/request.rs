//! The syntax of `-Xlog:SELECTORS:OUTPUT:DECORATORS:OUTPUT-OPTIONS`.

use crate::options::parse_size;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warning,
    Error,
    Off,
}

impl Level {
    const ALL: [Self; 6] = [Self::Trace, Self::Debug, Self::Info, Self::Warning, Self::Error, Self::Off];

    pub(super) fn name(self) -> &'static str {
        ["trace", "debug", "info", "warning", "error", "off"][self as usize]
    }
}

/// What is written in brackets before a message, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Decorator {
    Time,
    Uptime,
    TimeMillis,
    UptimeMillis,
    UptimeNanos,
    Hostname,
    Pid,
    Tid,
    Level,
    Tags,
}

/// Long and short names.
const DECORATORS: &[(&str, &str, Option<Decorator>)] = &[
    ("time", "t", Some(Decorator::Time)),
    ("utctime", "utc", Some(Decorator::Time)),
    ("uptime", "u", Some(Decorator::Uptime)),
    ("timemillis", "tm", Some(Decorator::TimeMillis)),
    ("uptimemillis", "um", Some(Decorator::UptimeMillis)),
    ("timenanos", "tn", Some(Decorator::UptimeNanos)),
    ("uptimenanos", "un", Some(Decorator::UptimeNanos)),
    ("pid", "p", Some(Decorator::Pid)),
    ("level", "l", Some(Decorator::Level)),
    ("tags", "tg", Some(Decorator::Tags)),
    ("hostname", "hn", Some(Decorator::Hostname)),
    ("tid", "ti", Some(Decorator::Tid)),
    ("none", "none", None),
];

/// `gc+heap*=debug`: the messages with exactly these tags, or with a star at least these.
#[derive(Clone, Debug)]
pub(super) struct Selector {
    pub tags: Vec<String>,
    pub allows_more: bool,
    pub level: Level,
}

impl Selector {
    fn parse(text: &str) -> Option<Self> {
        let (tags, level) = text.split_once('=').unwrap_or((text, "info"));
        let level = Level::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(level))?;
        if tags.is_empty() || tags == "all" {
            return Some(Self { tags: Vec::new(), allows_more: true, level });
        }
        let allows_more = tags.ends_with('*');
        let tags: Vec<_> = tags.trim_end_matches('*').split('+').map(str::to_ascii_lowercase).collect();
        let is_word = |tag: &String| !tag.is_empty() && tag.bytes().all(|byte| byte.is_ascii_alphanumeric());
        tags.iter().all(is_word).then_some(Self { tags, allows_more, level })
    }

    pub fn matches(&self, tags: &str) -> bool {
        self.tags.iter().all(|wanted| tags.split(',').any(|tag| tag == wanted))
            && (self.allows_more || tags.split(',').count() == self.tags.len())
    }
}

/// Each rotation looks at all the files that may be kept.
const MOST_FILES: usize = 1000;

/// What to send to one output.
#[derive(Debug)]
pub struct Selection {
    pub(super) selectors: Vec<Selector>,
    /// `stdout`, `stderr` or a file's name.
    pub(super) output: String,
    pub(super) decorators: Vec<Decorator>,
    /// How many full files are kept; with 0 the file grows without limit.
    pub(super) file_count: usize,
    pub(super) file_size: usize,
}

/// One `-Xlog` option.
#[derive(Debug)]
pub enum LogRequest {
    Disable,
    /// A choice of how to log that makes no difference here.
    Nothing,
    Select(Selection),
}

impl LogRequest {
    /// Reads what follows `-Xlog:`.
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "disable" => return Some(Self::Disable),
            "async" | "async:drop" | "async:stall" => return Some(Self::Nothing),
            _ => {}
        }
        let mut is_quoted = false;
        let mut parts = text.split(|character| {
            is_quoted ^= character == '"';
            character == ':' && !is_quoted
        });
        let mut part = |default| parts.next().filter(|part| !part.is_empty()).unwrap_or(default);
        let selectors = part("all").split(',').map(Selector::parse).collect::<Option<_>>()?;
        let output = part("stdout");
        let output = output.strip_prefix("file=").unwrap_or(output).trim_matches('"').to_owned();
        let mut decorators = Vec::new();
        for name in part("uptime,level,tags").split(',') {
            decorators.extend(DECORATORS.iter().find(|(long, short, _)| name == *long || name == *short)?.2);
        }
        decorators.sort();
        let mut selection = Selection { selectors, output, decorators, file_count: 5, file_size: 20 << 20 };
        for option in part("").split_terminator(',') {
            match option.split_once('=')? {
                ("filecount", count) => selection.file_count = count.parse().ok().filter(|&it| it <= MOST_FILES)?,
                ("filesize", size) => selection.file_size = parse_size(size)?,
                ("foldmultilines", _) => {}
                _ => return None,
            }
        }
        Some(Self::Select(selection))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_allows_further_tags() {
        let matches = |selector, tags| Selector::parse(selector).unwrap().matches(tags);
        assert!(matches("gc", "gc") && !matches("gc", "gc,heap"));
        assert!(matches("gc*", "gc,heap") && !matches("gc*", "class,load"));
        assert!(matches("load+class=debug", "class,load") && matches("all", "jni,resolve"));
    }

    #[test]
    fn a_quoted_file_name_may_have_colons() {
        let Some(LogRequest::Select(selection)) = LogRequest::parse(r#"gc:file="a:b":tags,t:filecount=2"#) else {
            panic!("the request is valid")
        };
        assert_eq!((selection.output.as_str(), selection.file_count), ("a:b", 2));
        assert_eq!(selection.decorators, [Decorator::Time, Decorator::Tags]);
    }

    #[test]
    fn malformed_requests_are_refused() {
        for text in ["gc=loud", "gc+", "gc::colour", "gc:f::size=1"] {
            assert!(LogRequest::parse(text).is_none(), "{text}");
        }
    }
}
