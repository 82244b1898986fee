//! SimpleLanguage on Lagotto.
