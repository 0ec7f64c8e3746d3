//! What each key does in the review.

use crossterm::event::KeyCode;
use pi_suite::diff::Pick;
use pi_suite::engine::Event;
use pi_suite::features::remedies;
use pi_suite::features::review::{Edit, NotedItem, Range, ReviewAction, ReviewNote};
use pi_suite::text;

use super::section::DiffRow;
use super::{Changes, ChangesMode};
use crate::panels::items::remedies::drop_question;
use crate::panels::{Controls, Panel, Request, View};
use crate::widgets::{Confirmation, Field, Key, KeyTable, ListCursor, Motion, NoteAction, NoteRequest, Typed};

const CONTEXT_STEP: isize = 10;

#[derive(Clone)]
pub enum ChangesAction {
    Look(LookAction),
    Notes(NoteAction),
    NoteOnFile,
    DeleteNote,
    SendNotes,
    ToggleViewed,
    MarkReviewed,
    Revert(Extent),
    Stage(Extent),
    RevertRange,
    UndoRevert,
    StartCommit,
    OpenInEditor,
    ChooseRange,
    CompareAgain,
    Move(Motion),
    Type(Typed),
    /// Agree to the question, commit, or show the chosen range.
    Submit,
    Back,
    Close,
}

/// An action that only changes what is in view.
#[derive(Clone)]
pub enum LookAction {
    NextHunk,
    PreviousHunk,
    NextFile,
    PreviousFile,
    FileList,
    FoldOrOpen,
    MoreContext,
    LessContext,
    ToggleSplit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Hunk,
    File,
}

pub fn tell(action: ReviewAction) -> Request {
    Request::Tell(Event::Review(action))
}

fn is_read_only(view: View) -> bool {
    matches!(view.features.review.range(), Range::Rewind(_))
}

/// Adds the keys that change nothing, which are all that a rewind's diff has.
fn with_reading_keys(keys: KeyTable<ChangesAction>, is_selecting: bool) -> KeyTable<ChangesAction> {
    use ChangesAction::*;
    use LookAction::*;
    keys.on(']', Look(NextHunk), "hunk: the next or the previous")
        .and('[', Look(PreviousHunk))
        .on('q', Close, "close")
        .unlisted(KeyCode::Esc, if is_selecting { Notes(NoteAction::Select) } else { Close })
        .on('}', Look(NextFile), "file: the next or the previous")
        .and('{', Look(PreviousFile))
        .on(KeyCode::Tab, Look(FileList), "file list")
        .searches(Notes)
        .on(KeyCode::Enter, Look(FoldOrOpen), "fold or unfold the file, or open a gap")
        .on('+', Look(MoreContext), "more or less context")
        .also('=')
        .and('-', Look(LessContext))
        .on('|', Look(ToggleSplit), "side by side, or not")
        .moves(Move, "move")
        .on(Key::ctrl('r'), CompareAgain, "compare again")
}

fn reviewing_keys(is_selecting: bool, is_of_item: bool) -> KeyTable<ChangesAction> {
    use ChangesAction::*;
    let main_keys = KeyTable::new()
        .on('c', Notes(NoteAction::Write), "note, on the line or the range")
        .on('s', SendNotes, if is_of_item { "send notes, and have the item mended" } else { "send notes" })
        .on('r', Revert(Extent::Hunk), "revert hunk")
        .on(' ', ToggleViewed, "viewed: mark the file, and go on")
        .on('d', ChooseRange, "range: choose which changes to show");
    with_note_keys(with_reading_keys(main_keys, is_selecting))
        .on('A', MarkReviewed, "mark as reviewed, with no notes")
        .on('R', Revert(Extent::File), "revert the file")
        .on('T', RevertRange, "revert the whole turn, or all the turns shown, or drop the item")
        .on('u', UndoRevert, "undo the last revert")
        .on('a', Stage(Extent::Hunk), "stage the hunk, or the file")
        .and('S', Stage(Extent::File))
        .on('m', StartCommit, "commit what is staged")
        .on('e', OpenInEditor, "open the line in $EDITOR")
}

/// Another agent works in a worktree, so nothing there is reverted, staged or committed from here.
fn worktree_keys(is_selecting: bool) -> KeyTable<ChangesAction> {
    use ChangesAction::*;
    let main_keys = KeyTable::new()
        .on('c', Notes(NoteAction::Write), "note, on the line or the range")
        .on('s', SendNotes, "send notes, to the worktree's agent")
        .on(' ', ToggleViewed, "viewed: mark the file, and go on");
    with_note_keys(with_reading_keys(main_keys, is_selecting)).on('e', OpenInEditor, "open the line in $EDITOR")
}

fn with_note_keys(keys: KeyTable<ChangesAction>) -> KeyTable<ChangesAction> {
    use ChangesAction::*;
    keys.on('v', Notes(NoteAction::Select), "select: start or end a range of lines")
        .on('C', NoteOnFile, "note on the file")
        .on('x', DeleteNote, "delete the note")
}

impl Controls for Changes {
    type Action = ChangesAction;

    fn keys(&self, view: View) -> KeyTable<ChangesAction> {
        use ChangesAction::*;
        if let Some(keys) = self.notepad.prompt_keys() {
            return keys.map(Notes);
        }
        let is_selecting = self.notepad.is_selecting();
        match &self.mode {
            ChangesMode::Reading if is_read_only(view) => with_reading_keys(KeyTable::new(), is_selecting),
            ChangesMode::Reading if view.features.review.range().worktree().is_some() => worktree_keys(is_selecting),
            ChangesMode::Reading => reviewing_keys(is_selecting, self.document.item.is_some()),
            ChangesMode::Files => {
                let mut keys = KeyTable::new().on(KeyCode::Enter, Back, "read").also(KeyCode::Tab).also(KeyCode::Esc);
                if !is_read_only(view) {
                    keys = keys.on(' ', ToggleViewed, "viewed");
                }
                keys.moves(Move, "move").on('q', Close, "close")
            }
            ChangesMode::Ranges(..) => {
                KeyTable::new().on(KeyCode::Enter, Submit, "show").back(Back, "back").also('d').moves(Move, "move")
            }
            ChangesMode::Asking(question, _) => question.keys(Back, "no"),
            ChangesMode::Committing(_) => {
                KeyTable::new().typing(Type).on(KeyCode::Enter, Submit, "commit").new_line().cancel(Back, "cancel")
            }
        }
    }

    fn act(&mut self, view: View, action: ChangesAction) -> Vec<Request> {
        if !matches!(action, ChangesAction::Notes(_) | ChangesAction::Move(_)) {
            self.notepad.end_selection();
        }
        let requests = self.carry_out(view, action);
        // The rows may have been held back for a selection, a note or a question that is now over.
        if requests.is_empty() {
            self.sync(view);
        }
        requests
    }
}

impl Changes {
    fn carry_out(&mut self, view: View, action: ChangesAction) -> Vec<Request> {
        use ChangesAction::*;
        let review = &view.features.review;
        match action {
            Look(action) => self.look(action),
            Notes(action) => return self.act_on_notes(action),
            NoteOnFile => self.write_note(self.document.note_on_file()),
            DeleteNote => return self.delete_note(),
            SendNotes if self.document.notes.is_empty() => return vec![tell(ReviewAction::SendNotes)],
            SendNotes => return vec![Request::Leave, tell(ReviewAction::SendNotes), tell(ReviewAction::Close)],
            ToggleViewed => return self.toggle_viewed(view),
            MarkReviewed => return vec![tell(ReviewAction::MarkReviewed)],
            Revert(extent) if let Some(pick) = self.document.pick(extent == Extent::Hunk) => {
                self.ask(&self.question_about("Revert", &pick), ReviewAction::Revert(Box::new(pick)));
            }
            Stage(extent) if let Some(pick) = self.document.pick(extent == Extent::Hunk) => {
                self.ask(&self.question_about("Stage", &pick), ReviewAction::Stage(Box::new(pick)));
            }
            Revert(_) | Stage(_) => return Request::warning("The cursor is in no hunk. ] moves to the next one."),
            RevertRange if let Some(NotedItem { run, number }) = self.document.item => {
                let items = remedies::items_of(view.features, run);
                if let Some(item) = items.iter().find(|item| item.number == number) {
                    self.ask(&drop_question(&items, item), ReviewAction::RevertRange);
                }
            }
            RevertRange if review.range().is_revertible() => {
                let question = format!("Revert all of “{}”, and keep what came after it?", review.range());
                self.ask(&question, ReviewAction::RevertRange);
            }
            RevertRange => {
                return Request::warning("This range is not a turn. Open one from /timeline, or choose one with d.");
            }
            UndoRevert => self.ask("Undo the last revert?", ReviewAction::UndoRevert),
            StartCommit if self.document.comparison.staged.is_empty() => {
                return Request::warning("Nothing is staged. a stages a hunk, and S a file.");
            }
            StartCommit => self.mode = ChangesMode::Committing(Box::new(Field::lines(review.refused_message()))),
            OpenInEditor => return self.open_in_editor(),
            ChooseRange => self.mode = ChangesMode::Ranges(view.engine.ranges().all(), ListCursor::default()),
            CompareAgain => return vec![tell(ReviewAction::Refresh)],
            Move(motion) => self.go(motion),
            Type(typed) if let ChangesMode::Committing(field) = &mut self.mode => field.enter(typed),
            Type(_) => {}
            Submit => return self.submit(),
            Back => self.mode = ChangesMode::Reading,
            Close => return vec![Request::Leave, tell(ReviewAction::Close)],
        }
        Vec::new()
    }

    fn question_about(&self, verb: &str, pick: &Pick) -> String {
        match self.document.comparison.doubt_about(pick.file()) {
            Some(doubt) => format!("{verb} {pick}? That may take work of yours along: {doubt}."),
            None => format!("{verb} {pick}?"),
        }
    }

    fn ask(&mut self, question: &str, if_agreed: ReviewAction) {
        let question = Confirmation::brief(question).answer('y', ChangesAction::Submit, "yes");
        self.mode = ChangesMode::Asking(Box::new(question), if_agreed);
    }

    fn submit(&mut self) -> Vec<Request> {
        match std::mem::take(&mut self.mode) {
            ChangesMode::Asking(_, drop @ ReviewAction::RevertRange) if self.document.item.is_some() => {
                vec![Request::Leave, tell(drop), tell(ReviewAction::Close)]
            }
            ChangesMode::Asking(_, action) => vec![tell(action)],
            ChangesMode::Committing(field) => vec![tell(ReviewAction::Commit(field.text()))],
            ChangesMode::Ranges(mut ranges, list) => vec![tell(ReviewAction::Open(ranges.swap_remove(list.index)))],
            ChangesMode::Reading | ChangesMode::Files => Vec::new(),
        }
    }

    fn go(&mut self, motion: Motion) {
        match &mut self.mode {
            ChangesMode::Ranges(ranges, list) => list.go(motion, ranges.len()),
            ChangesMode::Files => {
                self.file_list.index = self.document.current_file().unwrap_or_default();
                self.file_list.go(motion, self.document.sections.len());
                self.document.go_to_file(self.file_list.index);
            }
            _ => self.document.cursor.go(motion, self.document.len()),
        }
    }

    fn look(&mut self, action: LookAction) {
        use LookAction::*;
        let document = &mut self.document;
        let Some(file) = document.current_file() else { return };
        match action {
            FileList => self.mode = ChangesMode::Files,
            NextHunk => document.go_to_hunk(false),
            PreviousHunk => document.go_to_hunk(true),
            NextFile => document.go_to_file(file + 1),
            PreviousFile if document.cursor.index > document.start_of(file) => document.go_to_file(file),
            PreviousFile => document.go_to_file(file.saturating_sub(1)),
            MoreContext => document.add_context(file, CONTEXT_STEP),
            LessContext => document.add_context(file, -CONTEXT_STEP),
            FoldOrOpen if matches!(document.current_row(), Some(DiffRow::Gap { .. })) => {
                document.add_context(file, CONTEXT_STEP);
            }
            FoldOrOpen => document.set_folded(file, !document.sections[file].is_folded),
            ToggleSplit => self.wants_split = Some(!self.is_split()),
        }
    }

    fn open_in_editor(&self) -> Vec<Request> {
        let Some(file) = self.document.current_file().map(|file| self.document.file(file)) else { return Vec::new() };
        if file.new.is_none() {
            return Request::warning(&format!("{} has been deleted.", file.path));
        }
        let path = pi_suite::checkpoint::snapshot::listing::on_disk(&self.document.comparison.top, &file.path.0);
        vec![Request::EditFile { path, line: self.document.current_line() }]
    }

    fn toggle_viewed(&mut self, view: View) -> Vec<Request> {
        let Some(index) = self.document.current_file() else { return Vec::new() };
        let file = self.document.file(index);
        let path = file.path.to_text();
        if view.features.review.record().is_viewed(file) {
            self.document.set_folded(index, false);
            return vec![tell(ReviewAction::Edit(Edit::NotViewed { path }))];
        }
        let version = file.contents.new_id.clone();
        self.document.set_folded(index, true);
        self.document.go_to_file(index + 1);
        vec![tell(ReviewAction::Edit(Edit::Viewed { path, version }))]
    }

    fn act_on_notes(&mut self, action: NoteAction) -> Vec<Request> {
        let cursor = self.document.cursor.index;
        match self.notepad.act(action, cursor) {
            Some(NoteRequest::OnLine) => {
                let note = self.document.note_at_cursor().cloned();
                self.write_note(note.or_else(|| self.document.note_on_rows(cursor..=cursor)));
            }
            Some(NoteRequest::OnRange(rows)) => self.write_note(self.document.note_on_rows(rows)),
            Some(NoteRequest::Keep(note, text)) => return vec![tell(set_text(note, text))],
            Some(NoteRequest::Find(search)) => {
                let found = self.document.find(search, &self.notepad);
                return found.map_or_else(|| Request::warning("Nothing matches."), |()| Vec::new());
            }
            None => {}
        }
        Vec::new()
    }

    fn write_note(&mut self, note: Option<ReviewNote>) {
        let Some(note) = note else { return };
        let earlier = self.document.notes.iter().find(|earlier| earlier.place == note.place);
        let label = if note.quote.is_empty() { "File:" } else { "Note:" };
        self.notepad.write(note, label, earlier.map_or("", |earlier| &earlier.text));
    }

    fn delete_note(&mut self) -> Vec<Request> {
        if let Some(note) = self.document.note_at_cursor() {
            return vec![tell(set_text(note.clone(), String::new()))];
        }
        // A note whose file has left the diff has no row to put the cursor on.
        let Some(note) = self.notes_on_other_files().next() else { return Request::warning("This line has no note.") };
        let question = format!("Delete the note “{}” on {}?", text::preview(&note.text, 30), note.place.path);
        self.ask(&question, set_text(note.clone(), String::new()));
        Vec::new()
    }
}

/// An empty text deletes the note.
fn set_text(note: ReviewNote, text: String) -> ReviewAction {
    ReviewAction::Edit(Edit::Note(ReviewNote { text, ..note }))
}
