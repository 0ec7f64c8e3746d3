//! Changes to a workflow's steps. Each keeps the rule that a loop with steps begins with a tree step.

use super::{Number, Section, Step, StepKind, Workflow};

impl Workflow {
    pub fn section_mut(&mut self, section: Section) -> &mut Vec<Step> {
        match section {
            Section::Start => &mut self.start,
            Section::Loop => &mut self.repeated,
            Section::Finally => &mut self.finally,
        }
    }

    /// Returns where it went. The first step of a loop brings a tree step with it, back to the first start message.
    pub fn insert_step(&mut self, section: Section, index: usize, step: Step) -> Result<usize, &'static str> {
        let mut index = index.min(self.section(section).len());
        match (section, step.kind) {
            (Section::Start | Section::Finally, StepKind::Tree) => return Err("A tree step belongs in the loop."),
            (Section::Loop, StepKind::Tree) if self.repeated.is_empty() => {}
            (Section::Loop, _) => {
                if self.repeated.is_empty() {
                    let first = self.start.iter().find(|step| step.kind == StepKind::Msg);
                    self.repeated.push(Step::new(StepKind::Tree, first.map_or(Number(1), |step| step.number)));
                }
                index = index.max(1);
            }
            _ => {}
        }
        self.section_mut(section).insert(index, step);
        Ok(index)
    }

    pub fn remove_step(&mut self, section: Section, index: usize) -> Result<(), &'static str> {
        if section == Section::Loop && index == 0 && self.repeated.len() > 1 {
            return Err("The loop begins with its tree step. Delete the other steps first.");
        }
        self.section_mut(section).remove(index);
        Ok(())
    }

    /// Moves a step by one place, and returns the new one.
    pub fn move_step(&mut self, section: Section, index: usize, down: bool) -> Result<usize, &'static str> {
        let steps = self.section_mut(section);
        match index.checked_add_signed(if down { 1 } else { -1 }).filter(|&to| to < steps.len()) {
            None => Err("The step is at the end of its section."),
            Some(to) if section == Section::Loop && to.min(index) == 0 => Err("The tree step stays first."),
            Some(to) => {
                steps.swap(index, to);
                Ok(to)
            }
        }
    }
}
