//! Which item begins next, and what the others wait for. Items are given by their positions in the plan.

use std::cmp::Reverse;

use super::listing::Listed;
use crate::features::plan::outline::is_same_file;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Waiting,
    AtWork,
    Done,
    /// It is set aside or left out, so whatever depends on it cannot begin.
    Out,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    /// The item depends on this one. If that is the item itself, it depends on a task that was cancelled.
    Needs(usize),
    /// The plan has marks, and they do not let the item run beside this earlier one.
    ComesAfter(usize),
    SharesFile(usize, String),
}

pub struct Schedule<'a> {
    entries: &'a [Listed],
    standings: Vec<Standing>,
    /// With one job, the plan's order decides.
    has_several_jobs: bool,
    at_work: Vec<usize>,
    /// The first item that is at work, or whose dependencies are done. Nothing of a later wave begins.
    earliest: Option<usize>,
}

impl<'a> Schedule<'a> {
    /// There is a standing for each entry.
    pub fn new(entries: &'a [Listed], standings: Vec<Standing>, jobs: usize) -> Self {
        let at_work = (0..entries.len()).filter(|&position| standings[position] == Standing::AtWork).collect();
        let mut schedule = Self { entries, standings, has_several_jobs: jobs > 1, at_work, earliest: None };
        let first_ready = schedule.waiting().find(|&position| schedule.unmet_dependency(position).is_none());
        schedule.earliest = first_ready.into_iter().chain(schedule.at_work.first().copied()).min();
        schedule
    }

    pub fn waiting(&self) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(|&position| self.is_waiting(position))
    }

    fn is_waiting(&self, position: usize) -> bool {
        self.standings[position] == Standing::Waiting
    }

    /// The items that begin together with this one, since they share its commit. The last of them carries the others.
    fn begun_together(&self, position: usize) -> Vec<usize> {
        let entries = self.entries;
        let last = entries[position].passes_with.filter(|&last| self.is_waiting(last)).unwrap_or(position);
        let is_between = |at: &usize| entries[*at].passes_with == Some(last) || entries[*at].is_for_person;
        let leads =
            (0..last).rev().take_while(is_between).filter(|&at| self.is_waiting(at) && !entries[at].is_for_person);
        let mut together: Vec<usize> = [last].into_iter().chain(leads).collect();
        together.reverse();
        together
    }

    fn unmet_dependency(&self, position: usize) -> Option<usize> {
        if self.entries[position].depends_on.contains(&position) {
            return Some(position);
        }
        self.needed_by(&self.begun_together(position))
    }

    /// The first item that is not done, and that one of these depends on.
    pub fn needed_by(&self, together: &[usize]) -> Option<usize> {
        let entries = together.iter().filter_map(|&at| self.entries.get(at));
        let mut needed = entries.flat_map(|entry| entry.depends_on.iter().copied());
        needed.find(|needed| self.standings[*needed] != Standing::Done && !together.contains(needed))
    }

    /// What keeps a waiting item from beginning, apart from the lack of a free worker.
    pub fn obstacle(&self, position: usize) -> Option<Obstacle> {
        if let Some(needed) = self.unmet_dependency(position) {
            return Some(Obstacle::Needs(needed));
        }
        let earliest = self.earliest.filter(|_| self.has_several_jobs)?;
        let together = self.begun_together(position);
        if self.entries[together[0]].wave > self.entries[earliest].wave {
            return Some(Obstacle::ComesAfter(earliest));
        }
        for file in together.iter().flat_map(|&at| self.entries[at].files()) {
            let names_it = |other: &&usize| self.entries[**other].files().iter().any(|its| is_same_file(file, its));
            if let Some(&other) = self.at_work.iter().find(names_it) {
                return Some(Obstacle::SharesFile(other, file.clone()));
            }
        }
        None
    }

    /// The item that is to begin next, after its leads.
    pub fn next(&self) -> Option<Vec<usize>> {
        let mut waiting: Vec<usize> = self.waiting().collect();
        if self.has_several_jobs {
            let chains = self.chain_lengths();
            waiting.sort_by_key(|&position| Reverse(chains[position]));
        }
        let first = waiting.into_iter().find(|&position| self.obstacle(position).is_none())?;
        Some(self.begun_together(first))
    }

    /// For each item, how many waiting ones must follow it one after the other.
    fn chain_lengths(&self) -> Vec<usize> {
        let mut dependents = vec![0_usize; self.entries.len()];
        for &needed in self.waiting().flat_map(|position| &self.entries[position].depends_on) {
            dependents[needed] += 1;
        }
        let mut lengths = vec![0; self.entries.len()];
        let mut settled: Vec<usize> = self.waiting().filter(|&position| dependents[position] == 0).collect();
        while let Some(position) = settled.pop() {
            for &needed in &self.entries[position].depends_on {
                lengths[needed] = lengths[needed].max(lengths[position] + 1);
                dependents[needed] -= 1;
                if dependents[needed] == 0 && self.is_waiting(needed) {
                    settled.push(needed);
                }
            }
        }
        lengths
    }
}

/// The items that would run together if each took as long as any other, for no more than `most` rounds. An item that
/// shares its commit with others stands for them all.
pub fn rounds(entries: &[Listed], mut standings: Vec<Standing>, jobs: usize, most: usize) -> Vec<Vec<usize>> {
    let mut rounds = Vec::new();
    while rounds.len() < most {
        let mut round = Vec::new();
        while round.len() < jobs
            && let Some(together) = Schedule::new(entries, standings.clone(), jobs).next()
        {
            round.extend(together.last());
            for position in together {
                standings[position] = Standing::AtWork;
            }
        }
        if round.is_empty() {
            break;
        }
        for standing in standings.iter_mut().filter(|standing| **standing == Standing::AtWork) {
            *standing = Standing::Done;
        }
        round.sort_unstable();
        rounds.push(round);
    }
    rounds
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::features::conductor::listing::Listing;

    /// The rounds with the items' numbers, as in "1 2 | 3".
    fn rounds_of(plan: &str, jobs: usize) -> String {
        let entries = Listing::of_plan(plan.into()).entries;
        let numbers = |round: &Vec<usize>| round.iter().map(|at| (at + 1).to_string()).collect::<Vec<_>>().join(" ");
        let rounds = rounds(&entries, vec![Standing::Waiting; entries.len()], jobs, 100);
        rounds.iter().map(numbers).collect::<Vec<_>>().join(" | ")
    }

    #[test]
    fn the_longest_chain_starts_first_unless_there_is_one_job() {
        let plan = "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d, after item 3\n- [ ] e, after item 4\n";
        assert_eq!(rounds_of(plan, 2), "1 3 | 2 4 | 5");
        assert_eq!(rounds_of(plan, 1), "1 | 2 | 3 | 4 | 5");
    }

    #[test]
    fn where_a_plan_has_marks_only_marked_neighbours_run_together() {
        let boxes = "## Setup\n- [ ] T001 a\n- [ ] T002 [P] b\n- [ ] T003 [P] c\n## Core\n- [ ] T004 [P] d\n- [ ] T005 e\n- [ ] T006 f\n";
        assert_eq!(rounds_of(boxes, 4), "1 | 2 3 | 4 | 5 | 6");
        let headings =
            "### Task 1: a (P)\n- [ ] x\n### Task 2: b\n**Parallel:** yes\n- [ ] y\n### Task 3: c\n- [ ] z\n";
        assert_eq!(rounds_of(headings, 4), "1 2 | 3");
        let json = r#"{"tasks": [{"id": 1, "title": "a", "parallel": true, "status": "pending"},
            {"id": 2, "title": "b", "status": "pending"}]}"#;
        assert_eq!(rounds_of(json, 4), "1 | 2");
        assert_eq!(rounds_of("- [ ] a, after item 3\n- [ ] b\n- [ ] [P] c\n", 4), "2 | 3 | 1");
    }

    #[test]
    fn items_that_name_the_same_file_do_not_run_together() {
        for (first, second, rounds) in [
            ("Edit `src/main.rs:12`", "Tidy main.rs.", "1 | 2"),
            ("Edit (./Makefile)", "Use the Makefile", "1 | 2"),
            ("Edit src/a/mod.rs", "Edit src/b/mod.rs", "1 2"),
            ("See https://x.example/a.html, e.g. for v1.2", "See https://x.example/a.html, e.g. for v1.2", "1 2"),
            ("a\n  Check: `sh test.sh a`", "b\n  Check: `sh test.sh b`", "1 2"),
        ] {
            assert_eq!(rounds_of(&format!("- [ ] {first}\n- [ ] {second}\n"), 2), rounds, "{first}");
        }
    }
}
