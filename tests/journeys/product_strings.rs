//! The text that the product can print: its string literals and its descriptors.

use std::fs;
use std::sync::LazyLock;

use proc_macro2::{TokenStream, TokenTree};

pub static PRODUCT_STRINGS: LazyLock<String> = LazyLock::new(|| {
    let mut walk = ignore::WalkBuilder::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src"));
    walk.add(concat!(env!("CARGO_MANIFEST_DIR"), "/targets"));
    walk.filter_entry(|entry| entry.path().file_stem().is_none_or(|stem| stem != "tests"));
    let mut strings = String::new();
    for path in walk.build().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()) {
        let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        if path.extension().is_some_and(|extension| extension == "rs") {
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            collect_literals(code.parse().unwrap(), &mut strings);
        } else {
            strings += &text;
        }
    }
    strings
});

fn collect_literals(tokens: TokenStream, strings: &mut String) {
    for token in tokens {
        match token {
            // The lexer turns a doc comment into a `doc` attribute.
            TokenTree::Ident(name) if name == "doc" => return,
            TokenTree::Group(group) => collect_literals(group.stream(), strings),
            TokenTree::Literal(literal) => {
                if let syn::Lit::Str(literal) = syn::Lit::new(literal) {
                    strings.extend([literal.value().as_str(), "\n"]);
                }
            }
            _ => {}
        }
    }
}
