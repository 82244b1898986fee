//! The words of an `@file`.

/// Quotes hold spaces and escapes, and end with their line unless a backslash continues it.
/// `#` starts a comment.
pub fn split(text: &str) -> Vec<String> {
    let mut characters = text.trim_start_matches('\u{feff}').chars().peekable();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\n' | '\r', _) | (' ' | '\t' | '\x0c', None) => {
                words.extend(word.take());
                quote = None;
            }
            ('#', None) => {
                word = None;
                while characters.next_if(|&it| it != '\n' && it != '\r').is_some() {}
            }
            ('"' | '\'', _) if quote.is_none_or(|it| it == character) => {
                quote = quote.xor(Some(character));
                word.get_or_insert_default();
            }
            ('\\', Some(_)) => match characters.next() {
                Some('\n' | '\r') => {
                    while characters.next_if(char::is_ascii_whitespace).is_some() {}
                }
                escaped => word.get_or_insert_default().extend(escaped.map(|it| match it {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'f' => '\x0c',
                    other => other,
                })),
            },
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_comments_and_continuations() {
        let text = "\u{feff}-cp 'a b':c\\d # no\r\n\"x\\ty\\\r\n   z\" \"\" \"open\nend";
        assert_eq!(super::split(text), ["-cp", "a b:c\\d", "x\tyz", "", "open", "end"]);
    }
}
