//! Reads s-expressions.

#[derive(Clone, Debug)]
pub enum Form {
    Atom(String),
    List(Vec<Form>),
}

pub fn read(text: &str) -> Vec<Form> {
    let mut open = vec![Vec::new()];
    for token in text.replace('(', " ( ").replace(')', " ) ").split_whitespace() {
        let form = match token {
            "(" => {
                open.push(Vec::new());
                continue;
            }
            ")" => Form::List(open.pop().unwrap()),
            atom => Form::Atom(atom.into()),
        };
        open.last_mut().expect("a parenthesis closes nothing").push(form);
    }
    assert_eq!(open.len(), 1, "a parenthesis is left open");
    open.remove(0)
}

impl Form {
    pub fn atom(&self) -> &str {
        let Form::Atom(atom) = self else { panic!("{self:?} is not an atom") };
        atom
    }

    pub fn list(&self) -> &[Form] {
        let Form::List(list) = self else { panic!("{self:?} is not a list") };
        list
    }

    /// A list's first item, if that is an atom, and the other items.
    pub fn split(&self) -> (&str, &[Form]) {
        match self {
            Form::List(list) if let [Form::Atom(head), rest @ ..] = &list[..] => (head, rest),
            _ => ("", &[]),
        }
    }

    pub fn mentions(&self, name: &str) -> bool {
        match self {
            Form::Atom(atom) => atom == name,
            Form::List(list) => list.iter().any(|it| it.mentions(name)),
        }
    }
}
