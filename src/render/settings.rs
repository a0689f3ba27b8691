//! Writes the settings that an agent requires in order to read the generated files.

use super::context::Context;
use super::outputs::Outputs;
use crate::model::output::Output;

pub fn render_settings(context: &Context, outputs: &mut Outputs) {
    for target in &context.targets {
        for required in &target.settings {
            let requires_setting = |output: &Output| {
                output.path == required.with || output.path.below(required.with.as_str()).is_some()
            };
            if outputs.iter().any(requires_setting) {
                outputs.add_setting(&target.name, &required.setting, required.value.clone());
            }
        }
    }
}
