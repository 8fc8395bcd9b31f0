//! Why a native method has no symbol: the usual mistakes, most certain first.

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;

use crate::{Library, NativeMethod};

/// A misspelling is at most this many edits from the right name.
const MAX_TYPOS: usize = 2;

/// A symbol that was probably meant for a method.
pub(crate) struct NearMiss<'a> {
    pub symbol: &'a str,
    pub explanation: String,
}

/// The symbols that may be near misses, by what they would share with the right name. After one change of a package,
/// thousands of methods each have one.
#[derive(Default)]
pub(crate) struct Suspects<'a> {
    by_cxx_function: HashMap<&'a str, &'a str>,
    hidden: BTreeSet<&'a str>,
    /// Exported symbols that look like those of native methods, but belong to none.
    strays: BTreeSet<&'a str>,
    strays_by_letters: HashMap<String, &'a str>,
    /// By what follows each underscore.
    strays_by_ending: HashMap<&'a str, &'a str>,
}

impl<'a> Suspects<'a> {
    /// `is_taken` says whether a symbol already belongs to some method.
    pub fn new(libraries: &'a [Library], is_taken: impl Fn(&str) -> bool) -> Self {
        let exported = || libraries.iter().flat_map(|library| &library.exported).map(String::as_str);
        let hidden = || libraries.iter().flat_map(|library| &library.hidden).map(String::as_str);
        let is_for_java = |name: &&str| name.starts_with("Java_");
        let mut suspects = Suspects { hidden: hidden().filter(is_for_java).collect(), ..Suspects::default() };
        for symbol in exported().chain(hidden()) {
            if let Some(function) = cxx_function_name(symbol).filter(is_for_java) {
                suspects.by_cxx_function.entry(function).or_insert(symbol);
            }
        }
        for stray in exported().filter(is_for_java).filter(|symbol| !is_taken(symbol)) {
            suspects.strays.insert(stray);
            suspects.strays_by_letters.entry(letters(stray)).or_insert(stray);
            for (index, _) in stray.match_indices('_') {
                suspects.strays_by_ending.entry(&stray[index + 1..]).or_insert(stray);
            }
        }
        suspects
    }

    pub fn near_miss(&self, method: &NativeMethod) -> Option<NearMiss<'a>> {
        let ([short, long], own_name) = (method.symbols()?, method.mangled_name()?);
        let by_either_name = |find: &dyn Fn(&str) -> Option<&'a str>| find(&short).or_else(|| find(&long));
        let explain = |symbol: Option<&'a str>, fault: &str| {
            symbol.map(|symbol| NearMiss { symbol, explanation: format!("{symbol} {fault}") })
        };

        let cxx = by_either_name(&|name| self.by_cxx_function.get(name).copied());
        explain(cxx, "has C++ linkage: declare the function extern \"C\"")
            .or_else(|| {
                let hidden = by_either_name(&|name| self.hidden.get(name).copied());
                explain(hidden, "is not exported: declare it JNIEXPORT, and not static")
            })
            .or_else(|| {
                let same_letters = by_either_name(&|name| self.strays_by_letters.get(&letters(name)).copied());
                explain(same_letters, "has the wrong mangling: '_' is written _1, '$' _00024, ';' _2 and '[' _3")
            })
            .or_else(|| {
                let overload = self.strays_after(&format!("{short}__")).next().map(|(stray, _)| stray);
                explain(overload, "is mangled for other parameter types")
            })
            .or_else(|| explain(self.strays_by_ending.get(&*own_name).copied(), "names another class or package"))
            .or_else(|| explain(self.misspelling(short.strip_suffix(&own_name)?, &own_name), "is spelled differently"))
    }

    /// The strays that start with `prefix`, each with the rest of its name.
    fn strays_after(&self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let from_there = self.strays.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_there.map_while(move |&stray| Some((stray, stray.strip_prefix(prefix)?)))
    }

    /// The stray of the same class whose method's name is nearest to `name`.
    fn misspelling(&self, class: &str, name: &str) -> Option<&'a str> {
        let similar = self.strays_after(class).filter(|(_, other)| other.len().abs_diff(name.len()) <= MAX_TYPOS);
        let (typos, stray) = similar.map(|(stray, other)| (strsim::osa_distance(other, name), stray)).min()?;
        (typos <= MAX_TYPOS).then_some(stray)
    }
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
    fn each_mistake_is_told_from_the_others() {
        let method = NativeMethod { class: b"p/A".into(), name: b"greet".into(), descriptor: b"(I)V".into() };
        for (symbol, fault) in [
            ("_Z14Java_p_A_greetP7JNIEnv_", Some("C++ linkage")),
            ("Java_p_Agreet", Some("wrong mangling")),
            ("Java_p_A_greet__J", Some("other parameter types")),
            ("Java_q_A_greet", Some("another class")),
            ("Java_p_A_gerets", Some("spelled differently")),
            ("Java_p_A_other", None),
        ] {
            let libraries =
                [Library { exported: [symbol, "Java_p_B_f"].map(String::from).into(), ..Library::default() }];
            let miss = Suspects::new(&libraries, |_| false).near_miss(&method);
            assert_eq!(miss.as_ref().map(|miss| miss.symbol), fault.map(|_| symbol));
            assert!(miss.zip(fault).is_none_or(|(miss, fault)| miss.explanation.contains(fault)), "{symbol}");
        }
    }

    #[test]
    fn the_function_is_found_in_a_cxx_symbol() {
        assert_eq!(cxx_function_name("_Z8Java_A_fP7JNIEnv_P7_jclass"), Some("Java_A_f"));
        assert_eq!(cxx_function_name("_ZN5space8Java_A_fEP7JNIEnv_"), Some("Java_A_f"));
        assert_eq!(cxx_function_name("_Z99short"), None);
        assert_eq!(cxx_function_name("Java_A_f"), None);
    }
}
