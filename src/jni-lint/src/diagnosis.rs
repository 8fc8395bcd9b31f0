//! Why a native method has no symbol: the usual mistakes, most certain first.

use crate::{Library, NativeMethod};

/// A misspelling is at most this many edits from the right name.
const MAX_TYPOS: usize = 2;

/// A symbol that was probably meant for a method.
pub(crate) struct NearMiss<'a> {
    pub symbol: &'a str,
    pub explanation: String,
}

/// `is_taken` says whether a symbol already belongs to some method.
pub(crate) fn near_miss<'a>(
    method: &NativeMethod,
    libraries: &'a [Library],
    is_taken: impl Fn(&str) -> bool,
) -> Option<NearMiss<'a>> {
    let [short, long] = method.symbols()?;
    let is_right = |name: &str| name == short || name == long;
    let exported = || libraries.iter().flat_map(|library| &library.exported).map(String::as_str);
    let hidden = || libraries.iter().flat_map(|library| &library.hidden).map(String::as_str);
    let strays = || exported().filter(|name| name.starts_with("Java_") && !is_taken(name));
    let explain = |symbol: Option<&'a str>, fault: &str| {
        symbol.map(|symbol| NearMiss { symbol, explanation: format!("{symbol} {fault}") })
    };
    let own_name = method.mangled_name()?;

    let cxx = exported().chain(hidden()).find(|symbol| cxx_function_name(symbol).is_some_and(is_right));
    explain(cxx, "has C++ linkage: declare the function extern \"C\"")
        .or_else(|| {
            explain(hidden().find(|name| is_right(name)), "is not exported: declare it JNIEXPORT, and not static")
        })
        .or_else(|| {
            let same_letters = strays().find(|name| [letters(&short), letters(&long)].contains(&letters(name)));
            explain(same_letters, "has the wrong mangling: '_' is written _1, '$' _00024, ';' _2 and '[' _3")
        })
        .or_else(|| {
            let overload = strays().find(|name| name.strip_prefix(&short).is_some_and(|rest| rest.starts_with("__")));
            explain(overload, "is mangled for other parameter types")
        })
        .or_else(|| {
            let moved = strays().find(|name| name.ends_with(&format!("_{own_name}")));
            explain(moved, "names another class or package")
        })
        .or_else(|| {
            let distances = strays().map(|name| (strsim::osa_distance(name, &short), name));
            explain(distances.min().filter(|best| best.0 <= MAX_TYPOS).map(|best| best.1), "is spelled differently")
        })
}

/// The function's own name in a symbol of the Itanium C++ ABI, such as `_Z4nameii` or `_ZN5space4nameEii`.
pub(crate) fn cxx_function_name(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?;
    let (is_nested, mut rest) = (rest.starts_with('N'), rest.trim_start_matches(['N', 'L']));
    loop {
        let (digits, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (name, tail) = tail.split_at_checked(digits.parse().ok()?)?;
        if !is_nested || tail.starts_with('E') {
            return Some(name);
        }
        rest = tail;
    }
}

/// What is left of a symbol without its separators and escapes.
fn letters(symbol: &str) -> String {
    let plain = ["_00024", "_1", "_2", "_3"].iter().fold(symbol.to_string(), |text, escape| text.replace(escape, ""));
    plain.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_function_is_found_in_a_cxx_symbol() {
        assert_eq!(cxx_function_name("_Z8Java_A_fP7JNIEnv_P7_jclass"), Some("Java_A_f"));
        assert_eq!(cxx_function_name("_ZN5space8Java_A_fEP7JNIEnv_"), Some("Java_A_f"));
        assert_eq!(cxx_function_name("_Z99short"), None);
        assert_eq!(cxx_function_name("Java_A_f"), None);
    }
}
