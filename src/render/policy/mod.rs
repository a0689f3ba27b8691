//! Renders hooks, permissions and ignored paths. What a target cannot express exactly is made
//! stricter, and reported as a note.

mod hooks;
mod ignore;
mod permissions;
pub mod subagent;
#[cfg(test)]
mod tests;

use super::context::Context;
use super::outputs::Outputs;
use crate::model::{PermissionRule, TargetSettings};
use crate::target::Target;

pub fn render_policy(context: &Context, outputs: &mut Outputs) {
    hooks::render_hooks(context, outputs);
    for target in &context.targets {
        let rules = collect_rules(context, target, outputs);
        permissions::render_permissions(context, target, &rules, outputs);
    }
}

/// The permission rules for `target`. Ignored paths become denials or an ignore file in `outputs`.
fn collect_rules(context: &Context, target: &Target, outputs: &mut Outputs) -> Vec<PermissionRule> {
    let is_enabled_for_target = |get_flag| is_enabled(context, target, get_flag);
    let rules =
        context.sources.policy.rules.iter().filter(|rule| rule.audience.includes(&target.name));
    let mut rules: Vec<_> =
        rules.filter(|_| is_enabled_for_target(|settings| settings.permissions)).cloned().collect();
    if is_enabled_for_target(|settings| settings.ignore) {
        rules.extend(ignore::render_ignore_list(context, target, outputs));
    }
    rules
}

fn is_enabled(context: &Context, target: &Target, get_flag: fn(&TargetSettings) -> bool) -> bool {
    context.sources.config.targets.get(&*target.name).is_some_and(get_flag)
}
