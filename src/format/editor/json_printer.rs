//! Prints JSON values as Prettier formats them with its default line width.

use console::measure_text_width;
use serde_json::{Value, json};

const LINE_WIDTH: usize = 80;

#[derive(Clone, Copy)]
pub struct JsonPrinter<'a> {
    pub indent_unit: &'a str,
    pub has_trailing_commas: bool,
}

/// A whole JSON file.
pub fn format_json(value: &Value) -> String {
    JsonPrinter { indent_unit: "  ", has_trailing_commas: false }.print_value(value, "", "", false)
        + "\n"
}

impl JsonPrinter<'_> {
    /// Prints `value` for a line that has `indent` and `prefix` before it, and a comma after it if
    /// `has_comma` is set.
    pub fn print_value(self, value: &Value, indent: &str, prefix: &str, has_comma: bool) -> String {
        let inline =
            print_inline(value, false).filter(|line| fits_line(line, indent, prefix, has_comma));
        let (brackets, children): (_, Vec<_>) = match (inline, value) {
            (Some(line), _) => return line,
            (None, Value::Array(elements)) if !elements.is_empty() => {
                (["[", "]"], elements.iter().map(|element| (String::new(), element)).collect())
            }
            (None, Value::Object(members)) if !members.is_empty() => {
                let members =
                    members.iter().map(|(key, value)| (format!("{}: ", json!(key)), value));
                (["{", "}"], members.collect())
            }
            (None, _) => return value.to_string(),
        };
        let child_indent = format!("{indent}{}", self.indent_unit);
        let is_number_list =
            value.is_array() && children.iter().all(|(_, child)| child.is_number());
        let mut lines: Vec<String> = Vec::new();
        for (index, (key, child)) in children.iter().enumerate() {
            let has_comma = self.has_trailing_commas || index + 1 < children.len();
            let printed = self.print_value(child, &child_indent, key, has_comma);
            let entry = [key.as_str(), &printed, if has_comma { "," } else { "" }].concat();
            match lines.last_mut() {
                // Numbers fill each line.
                Some(line) if is_number_list && line.len() + entry.len() < LINE_WIDTH => {
                    line.extend([" ", &entry]);
                }
                _ => lines.push(format!("{child_indent}{entry}")),
            }
        }
        format!("{}\n{}\n{indent}{}", brackets[0], lines.join("\n"), brackets[1])
    }
}

/// Whether `text` is within the line width, with the arguments of [`JsonPrinter::print_value`].
pub fn fits_line(text: &str, indent: &str, prefix: &str, has_comma: bool) -> bool {
    let text_width = measure_text_width(prefix) + measure_text_width(text) + usize::from(has_comma);
    measure_indent(indent) + text_width <= LINE_WIDTH
}

/// Returns `None` for a value that takes several lines at any width. Prettier leaves an object on
/// one line only if it was written so, which `allows_objects` says.
pub fn print_inline(value: &Value, allows_objects: bool) -> Option<String> {
    let has_several_elements = |value: &Value| value.as_array().is_some_and(|all| all.len() > 1);
    match value {
        Value::Object(members) if !members.is_empty() => {
            let members = members.iter().map(|(key, value)| {
                Some(format!(
                    "{}: {}",
                    json!(key),
                    print_inline(value, true).filter(|_| allows_objects)?
                ))
            });
            Some(format!("{{ {} }}", members.collect::<Option<Vec<_>>>()?.join(", ")))
        }
        Value::Array(elements)
            if elements.len() > 1 && elements.iter().all(has_several_elements) =>
        {
            None
        }
        Value::Array(elements) => {
            let elements: Vec<_> = elements
                .iter()
                .map(|element| print_inline(element, allows_objects))
                .collect::<Option<_>>()?;
            Some(format!("[{}]", elements.join(", ")))
        }
        scalar => Some(scalar.to_string()),
    }
}

/// A tab counts as Prettier's default of two columns.
fn measure_indent(indent: &str) -> usize {
    indent.len() + indent.matches('\t').count()
}
