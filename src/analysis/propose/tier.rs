//! Selects the cheapest tier that can enforce a rule: lint, verifier, lens, context.

use super::Tier;
use super::candidate::Candidate;
use super::language::{VOCABULARY, Words, list_code_spans};
use super::linter::Linter;
use super::statement::Statement;

/// Returns the tier and the reason for it, or the reason that no tier fits.
pub fn select_tier(candidate: &Candidate) -> Result<(Tier, String), &'static str> {
    let (selected, why) = match (infer_tier(&candidate.statement), candidate.hints.tier) {
        // The agent's tier takes precedence, unless a known lint rule enforces the candidate.
        (_, Some(advised)) if candidate.statement.known.is_none() => {
            (advised, describe_tier(advised))
        }
        (selected, _) => selected.map(|tier| (tier, describe_tier(tier)))?,
    };
    let advised = candidate
        .hints
        .why
        .clone()
        .filter(|_| candidate.hints.tier.is_none_or(|tier| tier == selected));
    Ok((selected, advised.unwrap_or_else(|| why.to_owned())))
}

pub fn describe_tier(tier: Tier) -> &'static str {
    match tier {
        Tier::Lint => "A tool can check it.",
        Tier::Verifier => "It takes judgment, on one file or one diff.",
        Tier::Lens => "It takes the whole pull request.",
        Tier::Context => "It is knowledge that an agent needs before it starts.",
    }
}

fn infer_tier(statement: &Statement) -> Result<Tier, &'static str> {
    let (words, cues) = (Words::new(&statement.rule), &VOCABULARY.tiers);
    let is_command =
        list_code_spans(&statement.rule).any(|span| {
            span.split_once(' ').is_some_and(|(program, _)| cues.programs.contains(program))
        }) || words.iter().next().is_some_and(|first| ["run", "rerun", "re-run"].contains(&first))
            || statement.meaning.choice().is_some_and(|choice| cues.programs.contains(choice));
    let is_plain = |word: &str| {
        VOCABULARY.filler.contains(word)
            || VOCABULARY.common.contains(word)
            || cues.vague.contains(word.trim_end_matches('s'))
    };
    if statement.known.is_some() || words.contains_any(&cues.mechanical) {
        Ok(Tier::Lint)
    } else if is_command {
        Ok(Tier::Context)
    } else if words.contains_any(&cues.whole_change) {
        Ok(Tier::Lens)
    } else if words.contains_any(&cues.knowledge) || words.contains("reverted") {
        Ok(Tier::Context)
    } else if find_banned_name(statement).is_some() {
        Ok(Tier::Lint)
    } else if words.iter().all(|word| is_plain(word) || word == "follow") {
        Err("too vague to check or to act on")
    } else {
        Ok(Tier::Verifier)
    }
}

/// Finds the identifier in a rule that only forbids that identifier.
fn find_banned_name(statement: &Statement) -> Option<&str> {
    let is_banned = |span: &&str| {
        statement.meaning.get_polarity(&span.trim_end_matches("()").to_lowercase()) == Some(-2)
    };
    list_code_spans(&statement.rule)
        .find(is_banned)
        .filter(|_| statement.meaning.total_weight() <= 3.0)
}

/// Suggests a linter that the repository runs, with the lint rule's name if known, or else a test.
pub fn suggest_lint(candidate: &Candidate, linters: &[Linter]) -> String {
    let (statement, paths) = (&candidate.statement, candidate.list_paths());
    let linters = || linters.iter().filter(|linter| linter.reads_any(&paths));
    let named = linters().find_map(|linter| match linter.get_rule_name(statement.known?)? {
        "" => Some(format!("Run {} in CI.", linter.name)),
        name => Some(format!("Turn on `{name}` in {}.", linter.name)),
    });
    let banned = || {
        let name = find_banned_name(statement)?;
        linters().find_map(|l| {
            Some(format!("Forbid `{name}` with `{}` in {}.", l.get_ban_rule()?, l.name))
        })
    };
    let by_style = || {
        let linter = linters().next().filter(|_| statement.known.is_none())?;
        Some(format!("Add a rule for it to {}, or else a test.", linter.name))
    };
    named
        .or_else(banned)
        .or_else(by_style)
        .unwrap_or_else(|| "Add a test that fails on it.".to_owned())
}
