//! What the conversation so far means for a run: which start messages it already holds, and where tree steps land.

use crate::pi::session::{Answer, EntryId, Session};
use crate::text::Digest;

/// How many of `messages` lead the current branch, in order and each with a complete answer.
pub fn already_answered<'a>(session: &Session, messages: impl IntoIterator<Item = &'a str>) -> usize {
    let mut exchanges = session.exchanges().into_iter();
    let answered = |message: &&str| {
        let typed = Digest::of(message);
        // A failed try before the one that was answered does not end the match.
        let mut tries = exchanges.by_ref().take_while(|exchange| session.is_message(exchange.text, &typed));
        tries.any(|exchange| matches!(exchange.answer, Answer::Complete(_)))
    };
    messages.into_iter().take_while(answered).count()
}

/// The end of the answer to the latest answered `message` on the current branch.
pub fn of_message(session: &Session, message: &str) -> Option<EntryId> {
    let typed = Digest::of(message);
    let tries = session.exchanges().into_iter().rev().filter(|exchange| session.is_message(exchange.text, &typed));
    tries.filter_map(|exchange| exchange.answer.end()).next()
}

/// The end of the first complete answer on the current branch.
pub fn first(session: &Session) -> Option<EntryId> {
    session.exchanges().into_iter().find_map(|exchange| exchange.answer.end())
}
