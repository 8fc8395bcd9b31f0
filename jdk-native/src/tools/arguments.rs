//! The arguments of a diagnostic command: `-switch`, `name=value`, and bare values, any of which may be quoted.

/// Names with their values. An empty value counts as none.
pub struct Arguments(Vec<(String, String)>);

/// How an argument is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `-all`, which is short for `-all=true`.
    Switch,
    /// `-gz=LEVEL`.
    Named,
    /// `<filename>`, which needs no name.
    Bare,
}

pub struct Parameter<'a> {
    /// Its part of the command's syntax.
    pub syntax: &'a str,
    pub name: &'a str,
    pub form: Form,
    pub is_required: bool,
}

/// The parts of a syntax such as `[-all] [-gz=LEVEL] <filename>`.
pub fn parameters(syntax: &str) -> impl Iterator<Item = Parameter<'_>> {
    syntax.split_whitespace().map(|item| {
        let syntax = item.trim_matches(['[', ']']);
        let (name, form) = match syntax.split_once('=') {
            Some((name, _)) => (name, Form::Named),
            None if syntax.starts_with('<') => (syntax.trim_matches(['<', '>']), Form::Bare),
            None => (syntax, Form::Switch),
        };
        Parameter { syntax, name, form, is_required: syntax == item }
    })
}

/// Splits a line at the spaces that are outside quotes, and drops the quotes.
pub fn words(line: &str) -> Result<Vec<String>, String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for character in line.chars() {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (None, _) if character.is_whitespace() => words.push(String::new()),
            _ if quote == Some(character) => quote = None,
            _ => words.last_mut().expect("there is a word from the start").push(character),
        }
    }
    words.retain(|word| !word.is_empty());
    quote.map_or(Ok(words), |quote| Err(format!("The quote {quote} is not closed")))
}

impl Arguments {
    pub fn of(pairs: &[(&str, &str)]) -> Arguments {
        Arguments(pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// Reads `words` by a [syntax](parameters). A bare value goes to the next `<name>`.
    pub fn parse(syntax: &str, words: &[String]) -> Result<Arguments, String> {
        let mut places = parameters(syntax).filter(|it| it.form == Form::Bare);
        let read = |word: &String| {
            let (name, value) = word.split_once('=').map_or((&**word, None), |(name, value)| (name, Some(value)));
            let named = parameters(syntax).find(|it| it.name == name && (value.is_some() || it.form == Form::Switch));
            let named = named.map(|it| (it.name, value.unwrap_or("true")));
            let found = named.or_else(|| places.next().filter(|_| !word.starts_with('-')).map(|it| (it.name, &**word)));
            let (name, value) = found.ok_or_else(|| format!("Unknown argument '{word}'"))?;
            Ok((name.to_owned(), value.to_owned()))
        };
        words.iter().map(read).collect::<Result<_, _>>().map(Arguments)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.as_str()).filter(|it| !it.is_empty())
    }

    pub fn required(&self, name: &str) -> Result<&str, String> {
        self.text(name).ok_or_else(|| format!("The argument <{name}> is missing"))
    }

    pub fn switch(&self, name: &str) -> Result<bool, String> {
        let text = self.text(name).unwrap_or("false");
        text.to_ascii_lowercase().parse().map_err(|_| format!("{name} must be true or false, not '{text}'"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Arguments, String> {
        Arguments::parse("[-all] [-gz=LEVEL] <filename>", &words(line)?)
    }

    #[test]
    fn a_file_is_given_bare_or_by_name() {
        for (line, file) in
            [(" -all 'a b=c' ", "a b=c"), ("filename=\"it's\" -all=TRUE", "it's"), ("filename -all", "filename")]
        {
            let arguments = parse(line).unwrap();
            assert_eq!((arguments.text("filename"), arguments.switch("-all")), (Some(file), Ok(true)));
        }
    }

    #[test]
    fn what_does_not_fit_is_named() {
        assert_eq!(parse("-live a").err().unwrap(), "Unknown argument '-live'");
        assert_eq!(parse("a b").err().unwrap(), "Unknown argument 'b'");
        assert_eq!(parse("'a").err().unwrap(), "The quote ' is not closed");
        assert!(parse("-all=maybe").unwrap().switch("-all").is_err());
    }
}
