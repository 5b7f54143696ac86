"""Each suite is a function `rows(lab)`. It only describes its rows; nothing starts until one is measured."""
