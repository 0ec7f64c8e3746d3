//! Changes to a workflow's steps. Each keeps the rule that a loop with steps begins with a tree step.

use super::{Number, Section, Step, StepKind, Workflow};

/// Why a step cannot be added, removed or moved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum StepEditError {
    #[error("A tree step belongs in the loop.")]
    TreeStepOutsideLoop,
    #[error("The loop begins with its tree step. Delete the other steps first.")]
    TreeStepStillNeeded,
    #[error("The tree step stays first.")]
    TreeStepStaysFirst,
    #[error("The step is at the end of its section.")]
    AtEndOfSection,
}

impl Workflow {
    pub fn section_mut(&mut self, section: Section) -> &mut Vec<Step> {
        match section {
            Section::Start => &mut self.start,
            Section::Loop => &mut self.repeated,
            Section::Finally => &mut self.finally,
        }
    }

    /// Inserts a step as near to `index` as the rule allows, and returns the index that it got. The first step of a
    /// loop brings a tree step with it, which goes back to the first start message.
    pub fn insert_step(&mut self, section: Section, index: usize, step: Step) -> Result<usize, StepEditError> {
        if step.kind == StepKind::Tree && section != Section::Loop {
            return Err(StepEditError::TreeStepOutsideLoop);
        }
        let mut index = index.min(self.section(section).len());
        if section == Section::Loop {
            if self.repeated.is_empty() && step.kind != StepKind::Tree {
                let first_message = self.start.iter().find(|step| step.kind == StepKind::Msg);
                let anchor = first_message.map_or(Number(1), |step| step.number);
                self.repeated.push(Step::new(StepKind::Tree, anchor));
            }
            if !self.repeated.is_empty() {
                index = index.max(1);
            }
        }
        self.section_mut(section).insert(index, step);
        Ok(index)
    }

    pub fn remove_step(&mut self, section: Section, index: usize) -> Result<(), StepEditError> {
        if section == Section::Loop && index == 0 && self.repeated.len() > 1 {
            return Err(StepEditError::TreeStepStillNeeded);
        }
        self.section_mut(section).remove(index);
        Ok(())
    }

    /// Moves a step up or down by one place, and returns its new index.
    pub fn move_step(&mut self, section: Section, index: usize, down: bool) -> Result<usize, StepEditError> {
        let steps = self.section_mut(section);
        let neighbour = if down { index.checked_add(1) } else { index.checked_sub(1) };
        let Some(target) = neighbour.filter(|&target| target < steps.len()) else {
            return Err(StepEditError::AtEndOfSection);
        };
        if section == Section::Loop && (index == 0 || target == 0) {
            return Err(StepEditError::TreeStepStaysFirst);
        }
        steps.swap(index, target);
        Ok(target)
    }
}
