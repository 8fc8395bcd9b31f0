//! What can be wrong.

use cortado_runtime::native::JObject;

use super::site::Site;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// Against the specification, or likely a mistake, but harmless on common VMs.
    Warning,
    /// An error after which the call can still be made.
    Error,
    /// An error after which it cannot.
    Fatal,
}

macro_rules! kinds {
    ($($kind:ident $name:literal $severity:ident;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Kind { $($kind),* }

        impl Kind {
            pub const NAMES: &[&str] = &[$($name),*];

            /// As reports show it and suppressions name it. Kinds that differ only in severity share one.
            pub fn name(self) -> &'static str {
                Kind::NAMES[self as usize]
            }

            pub fn severity(self) -> Severity {
                match self { $(Kind::$kind => Severity::$severity),* }
            }
        }
    };
}

kinds! {
    WrongThread "wrong-thread" Fatal;
    NotDetached "not-detached" Error;
    DaemonNotDetached "not-detached" Warning;
    PendingException "pending-exception" Error;
    UncheckedException "unchecked-exception" Warning;
    BlockingInCritical "in-critical" Error;
    CallInCritical "in-critical" Warning;
    ReturnInCritical "in-critical" Error;

    InvalidReference "invalid-reference" Fatal;
    StaleReference "stale-reference" Fatal;
    WrongDelete "wrong-delete" Fatal;
    NullArgument "null-argument" Fatal;
    Capacity "local-capacity" Warning;
    UnpoppedFrame "unbalanced-frame" Warning;
    NoFrameToPop "unbalanced-frame" Error;

    InvalidId "invalid-id" Fatal;
    WrongType "wrong-type" Fatal;
    WrongResultType "wrong-type" Error;
    IgnoredResultType "wrong-type" Warning;
    BadValue "bad-value" Fatal;
    BadBoolean "bad-boolean" Warning;
    BadUtf "bad-utf" Error;
    BadName "bad-name" Warning;

    BadRelease "bad-release" Fatal;
    Overrun "buffer-overrun" Error;
    WriteAfterRelease "write-after-release" Error;
    ModifiedString "modified-string" Error;

    HeldMonitor "unbalanced-monitor" Warning;
    Leak "leak" Warning;
}

/// One finding, before it is reported.
pub struct Fault {
    pub kind: Kind,
    pub message: String,
    /// The call that is blamed. It is filled in on the way to the report, unless the fault was found later.
    pub site: Option<Site>,
    /// Whether that call is the one in progress, so that the stack leads to it.
    pub is_current: bool,
    /// Other calls that matter, each with what it did: "created", "deleted".
    pub history: Vec<(&'static str, Site)>,
    /// A reference that is not this thread's, and may be another's.
    pub stranger: Option<JObject>,
}

pub type Checked<T> = Result<T, Box<Fault>>;

impl Kind {
    #[cold]
    pub fn fault(self, message: impl ToString) -> Box<Fault> {
        let message = message.to_string();
        Box::new(Fault { kind: self, message, site: None, is_current: true, history: Vec::new(), stranger: None })
    }
}

impl Fault {
    /// Blames an earlier call.
    pub fn blaming(mut self: Box<Self>, site: Site) -> Box<Fault> {
        (self.site, self.is_current) = (Some(site), false);
        self
    }

    /// Blames the call in progress, unless another is blamed already.
    pub fn during(mut self: Box<Self>, site: Site) -> Box<Fault> {
        self.site.get_or_insert(site);
        self
    }

    pub fn after(mut self: Box<Self>, deed: &'static str, site: Site) -> Box<Fault> {
        self.history.extend((site != Site::NONE).then_some((deed, site)));
        self
    }

    /// Says which value a message of the form "is null" is about.
    #[cold]
    pub fn about(mut self: Box<Self>, subject: impl std::fmt::Display) -> Box<Fault> {
        self.message = format!("{subject} {}", self.message);
        self
    }
}
