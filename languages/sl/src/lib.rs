//! SimpleLanguage on Lagotto.

pub mod syntax;
