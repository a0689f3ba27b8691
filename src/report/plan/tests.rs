use super::*;
use crate::base::path::ProjectPath;
use crate::project::plan::{Blocked, Change, Diff};

fn create_change(path: &str, action: Action, before: &str, after: &str) -> Change {
    let diff = Some(Diff { before: before.as_bytes().into(), after: after.as_bytes().into() });
    let change = Change::new(&ProjectPath::new(path).unwrap(), action, "a.md changed");
    Change { diff, targets: vec!["one".into()], ..change }
}

fn format_plan(changes: Vec<Change>, is_verbose: bool) -> String {
    let plan = Plan { changes, ..Plan::default() };
    let mut text = Text::new(false, 80, is_verbose);
    write(&mut text, &plan);
    text.finish()
}

#[test]
fn a_diff_follows_its_change_and_is_shown_once() {
    let changes = vec![
        create_change("A.md", Action::Update, "a\nb\n", "a\nc\n"),
        create_change("rules/b.md", Action::Update, "b\n", "c\n"),
        create_change("new.md", Action::Create, "", "new\n"),
    ];
    let expected = "  ~ A.md        one  a.md changed
      @@ -1,2 +1,2 @@
       a
      -b
      +c
  ~ rules/b.md  one  a.md changed
      same diff as A.md
  + new.md      one  a.md changed

Plan: 1 to add, 2 to change, 0 to delete.
";
    assert_eq!(format_plan(changes.clone(), false), expected);
    assert!(format_plan(changes, true).contains("+new"));
}

#[test]
fn a_huge_plan_stays_short_and_narrow_and_still_shows_what_is_blocked() {
    let long = "规则 word ".repeat(20_000);
    let skills =
        (0..500).map(|n| create_change(&format!(".a/skills/{n}/x"), Action::Create, "", "x"));
    let roots = (0..500)
        .map(|n| create_change(&format!("p{n}/A.md"), Action::Update, &long, &format!("{n}")));
    let blocked = create_change("z.md", Action::Blocked(Blocked::Foreign), "", "");
    let text = format_plan(skills.chain(roots).chain([blocked]).collect(), false);
    assert!(text.contains("+ .a/skills/  one  500 files"), "{text}");
    assert!(text.contains("! z.md") && text.contains("... and 441 more"), "{text}");
    assert!(text.lines().count() < 300);
    assert!(text.lines().all(|line| measure_text_width(line) <= 80));
}
