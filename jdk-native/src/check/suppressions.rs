//! The findings that the user has asked to ignore. A line of the file is `KIND` or `KIND: TEXT`, where the kind may
//! be `*`, and the text must occur in the name of the JNI function or in one of the finding's frames.

use std::sync::OnceLock;

use cortado_runtime::options;

use super::fault::Kind;
use super::report::Finding;

const ANY: &str = "*";

#[derive(Debug, PartialEq)]
struct Suppression {
    kind: String,
    text: String,
}

static SUPPRESSIONS: OnceLock<Vec<Suppression>> = OnceLock::new();

pub fn load() -> Result<(), String> {
    let Some(path) = &options::get().jni_suppressions else { return Ok(()) };
    let read = std::fs::read_to_string(path).map_err(|error| error.to_string()).and_then(|text| parse(&text));
    let all = read.map_err(|error| format!("Cannot use the JNI suppressions in {}: {error}", path.display()))?;
    SUPPRESSIONS.get_or_init(|| all);
    Ok(())
}

fn parse(text: &str) -> Result<Vec<Suppression>, String> {
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let parse_line = |(line, number): (&str, u32)| {
        let (kind, text) = line.split_once(':').map_or((line, ""), |(kind, text)| (kind.trim(), text.trim()));
        if kind != ANY && !Kind::NAMES.contains(&kind) {
            let mut kinds = Kind::NAMES.to_vec();
            kinds.dedup();
            return Err(format!("line {number} has the unknown kind '{kind}'; the kinds are {}", kinds.join(", ")));
        }
        Ok(Suppression { kind: kind.to_owned(), text: text.to_owned() })
    };
    lines.map(parse_line).collect()
}

pub fn cover(finding: &Finding) -> bool {
    let native = finding.native_frames.iter().map(ToString::to_string);
    let places: Vec<_> =
        native.chain(finding.java_frames.iter().cloned()).chain([finding.function.to_owned()]).collect();
    let applies = |it: &Suppression| {
        [ANY, finding.kind.name()].contains(&&*it.kind) && places.iter().any(|place| place.contains(&it.text))
    };
    SUPPRESSIONS.get().is_some_and(|all| all.iter().any(applies))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_have_a_known_kind_and_any_text() {
        let line = |kind: &str, text: &str| Suppression { kind: kind.into(), text: text.into() };
        assert_eq!(parse("# why\n\nleak\n * : a.c:12 \n"), Ok(vec![line("leak", ""), line("*", "a.c:12")]));
        assert!(parse("leak\nleek: x").unwrap_err().starts_with("line 2 has the unknown kind 'leek'"));
    }
}
