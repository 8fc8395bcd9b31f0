//! The values of the JNI checker's options.

use std::path::PathBuf;

use super::table::Options;
use super::value::Value;

macro_rules! choices {
    ($($(#[$doc:meta])* $type:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type { $($(#[$variant_doc])* $variant,)* }

        impl Value for Option<$type> {
            fn kind(&self) -> &'static str {
                "ccstr"
            }
            fn assign(&mut self, text: &str) -> Option<()> {
                *self = Some(match text { $($text => $type::$variant,)* _ => return None });
                Some(())
            }
            fn text(&self) -> String {
                match self { $(Some($type::$variant) => $text,)* None => "" }.to_owned()
            }
        }
    )*};
}

choices! {
    /// What follows the report of a JNI error.
    JniErrors {
        /// The process ends with a failing status.
        Stop = "stop",
        /// The call is made if that is safe, and otherwise returns zero.
        Continue = "continue",
        /// As with `Continue`, and the native method throws when it returns.
        Throw = "throw",
    }
    /// How arrays are lent to native code.
    JniBuffers {
        Copy = "copy",
        Pin = "pin",
    }
}

impl Value for Option<PathBuf> {
    fn kind(&self) -> &'static str {
        "ccstr"
    }
    fn assign(&mut self, text: &str) -> Option<()> {
        *self = (!text.is_empty()).then(|| text.into());
        Some(())
    }
    fn text(&self) -> String {
        self.as_ref().map(|path| path.display().to_string()).unwrap_or_default()
    }
}

impl Options {
    /// Whether any option needs the JNI checker.
    pub fn checks_jni(&self) -> bool {
        self.check_jni
            || self.jni_errors.is_some()
            || self.jni_report.is_some()
            || self.jni_suppressions.is_some()
            || self.jni_buffers.is_some()
            || self.jni_move_objects
            || self.jni_fail_allocation.is_some()
            || !self.trace_jni.is_empty()
    }
}
