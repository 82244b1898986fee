//! `-ea` and its relatives.

use crate::class::Class;

/// Names have dots, and later ones win.
#[derive(Default)]
pub struct Assertions {
    pub in_programs: bool,
    in_system: bool,
    pub classes: Vec<(String, bool)>,
    pub packages: Vec<(String, bool)>,
}

impl Assertions {
    /// Says whether the option is one of these.
    pub fn take(&mut self, option: &str) -> bool {
        let (name, target) = option.split_once(':').unwrap_or((option, ""));
        let is_on = name.starts_with("-e");
        match name {
            "-esa" | "-dsa" | "-enablesystemassertions" | "-disablesystemassertions" => {
                self.in_system = is_on
            }
            "-ea" | "-da" | "-enableassertions" | "-disableassertions" => {
                match target.strip_suffix("...") {
                    Some(package) => self.packages.push((package.into(), is_on)),
                    None if target.is_empty() => self.in_programs = is_on,
                    None => self.classes.push((target.into(), is_on)),
                }
            }
            _ => return false,
        }
        true
    }

    pub fn apply_to(&self, class: &Class) -> bool {
        let (name, package) = (class.java_name(), class.package().replace('/', "."));
        let encloses = |outer: &str| {
            package.strip_prefix(outer).is_some_and(|it| it.is_empty() || it.starts_with('.'))
        };
        let nearest = self.packages.iter().filter(|it| encloses(&it.0)).max_by_key(|it| it.0.len());
        let chosen = self.classes.iter().rfind(|it| it.0 == name).or(nearest);
        chosen
            .map_or(if class.loader.is_boot() { self.in_system } else { self.in_programs }, |it| {
                it.1
            })
    }
}
