//! A module imports only from lower layers, and sibling modules form no cycle at any depth.
//! Test code is exempt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemUse, UseTree};

/// Lowest first. Modules of one layer do not import each other.
const LAYERS: [&[&str]; 10] = [
    &["base"],
    &["format", "system"],
    &["model"],
    &["target"],
    &["source"],
    &["render"],
    &["project"],
    &["import", "analysis"],
    &["report"],
    &["cli"],
];

/// The modules whose imports are not checked yet, each with everything below it.
const EXEMPT_MODULES: &[&str] = &[
    "import", // Every step takes the `Job`.
    "source", // Listing and parsing import each other.
    "system", // The walk classifies paths through `target`.
];

/// The segments after `crate`.
type ItemPath = Vec<String>;

#[derive(Default)]
struct Module {
    children: BTreeSet<String>,
    /// Each name that a `use` brings in, with its path as written.
    imports: BTreeMap<String, ItemPath>,
    /// Every path in a `use` or in code, as written.
    paths: Vec<ItemPath>,
}

impl Module {
    fn add_use_tree(&mut self, mut prefix: ItemPath, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                return self.add_use_tree(prefix, &path.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.add_use_tree(prefix.clone(), item));
            }
            UseTree::Glob(_) => return self.paths.push(prefix),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        prefix.extend((name != "self").then(|| name.to_string()));
        self.imports
            .insert(alias.unwrap_or_else(|| prefix[prefix.len() - 1].clone()), prefix.clone());
        self.paths.push(prefix);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(module) if is_test_only(&module.attrs) => {}
            Item::Use(import) if is_test_only(&import.attrs) => {}
            Item::Mod(module) => drop(self.children.insert(module.ident.to_string())),
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_item_use(&mut self, import: &ItemUse) {
        self.add_use_tree(Vec::new(), &import.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|part| part.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string().contains("test"))
}

fn parse_modules(path: ItemPath, modules: &mut BTreeMap<ItemPath, Module>) {
    let base = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path.join("/"));
    let files = [base.join("mod.rs"), base.join("lib.rs"), base.with_extension("rs")];
    let text = files.iter().find_map(|file| std::fs::read_to_string(file).ok());
    let mut module = Module::default();
    module.visit_file(&syn::parse_file(&text.expect("a module has a file")).unwrap());
    for child in &module.children {
        parse_modules([&path[..], std::slice::from_ref(child)].concat(), modules);
    }
    modules.insert(path, module);
}

/// The module that defines the item at `path`, as written in `module`. `None` outside this crate.
fn find_defining_module(
    modules: &BTreeMap<ItemPath, Module>,
    module: &[String],
    path: &[String],
    is_first_segment: bool,
) -> Option<ItemPath> {
    let Some((first, rest)) = path.split_first() else { return Some(module.to_vec()) };
    let next = match first.as_str() {
        "crate" => Vec::new(),
        "self" => module.to_vec(),
        "super" => module[..module.len() - 1].to_vec(),
        _ if modules[module].children.contains(first) => [module, &path[..1]].concat(),
        _ => {
            return match modules[module].imports.get(first).filter(|import| import[0] != *first) {
                Some(import) => {
                    find_defining_module(modules, module, &[import, rest].concat(), true)
                }
                None => (!is_first_segment).then(|| module.to_vec()),
            };
        }
    };
    find_defining_module(modules, &next, rest, false)
}

/// Each dependency between two sibling modules, with one example.
fn list_sibling_dependencies() -> BTreeMap<(ItemPath, ItemPath), String> {
    let mut modules = BTreeMap::new();
    parse_modules(Vec::new(), &mut modules);
    let mut dependencies = BTreeMap::new();
    for (user, module) in &modules {
        for path in &module.paths {
            let Some(used) = find_defining_module(&modules, user, path, true) else { continue };
            if let Some(depth) = user.iter().zip(&used).position(|(left, right)| left != right) {
                let example = format!("{} uses {}", user.join("::"), path.join("::"));
                dependencies.insert((user[..=depth].to_vec(), used[..=depth].to_vec()), example);
            }
        }
    }
    assert!(dependencies.contains_key(&(vec!["render".into()], vec!["target".into()])));
    dependencies.retain(|(user, _), _| {
        let is_within =
            |exempt: &&str| format!("{}::", user.join("::")).starts_with(&format!("{exempt}::"));
        // Only `system` is exempt from the layers too.
        (user.len() == 1 && user[0] != "system") || !EXEMPT_MODULES.iter().any(is_within)
    });
    dependencies
}

#[test]
fn modules_import_only_from_lower_layers() {
    let find_layer = |name: &str| {
        let layer = LAYERS.iter().position(|layer| layer.contains(&name));
        layer.unwrap_or_else(|| panic!("add `{name}` to LAYERS and to docs/architecture.md"))
    };
    let mut violations = list_sibling_dependencies();
    violations
        .retain(|(user, used), _| user.len() == 1 && find_layer(&user[0]) <= find_layer(&used[0]));
    assert!(violations.is_empty(), "{:#?}", violations.values());
}

#[test]
fn sibling_modules_form_no_cycle() {
    let dependencies = list_sibling_dependencies();
    let is_reachable = |start: &ItemPath, goal: &ItemPath| {
        let (mut visited, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(module) = pending.pop() {
            let used = dependencies.keys().filter(|(user, _)| user == module).map(|(_, used)| used);
            pending.extend(used.filter(|used| visited.insert(*used)));
        }
        visited.contains(goal)
    };
    let cyclic = dependencies.iter().filter(|((user, used), _)| is_reachable(used, user));
    let examples = Vec::from_iter(cyclic.map(|(_, example)| example));
    assert!(examples.is_empty(), "these imports are part of a cycle: {examples:#?}");
}
