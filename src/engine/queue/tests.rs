use std::collections::HashMap;

use proptest::prelude::*;

use super::*;
use crate::pi::protocol::Failure;
use crate::pi::session::tests::seeded;

const OWNERS: [Owner; 3] = [Owner("a"), Owner("b"), Owner("c")];

#[derive(Debug, Clone)]
enum Happening {
    Push(usize, Job),
    Release(usize),
    Cancel(u64),
    /// pi answers the request with this number, which may be long over or not yet made.
    Answer(u64, Done),
    AnswerLatest(Done),
    Lose(Loss),
}

fn happening() -> impl Strategy<Value = Happening> {
    use prop::sample::select;
    let jobs = vec![Job::Claim, Job::Send("x".into()), Job::FollowUp("x".into()), Job::Shell("x".into())];
    let done = || select(vec![Done::Ok, Done::Busy, Done::Failed(Failure::NoTurn)]);
    prop_oneof![
        5 => (0..3usize, select(jobs)).prop_map(|(owner, job)| Happening::Push(owner, job)),
        2 => (0..3usize).prop_map(Happening::Release),
        1 => (0..30u64).prop_map(Happening::Cancel),
        1 => (0..30u64, done()).prop_map(|(ticket, done)| Happening::Answer(ticket, done)),
        5 => done().prop_map(Happening::AnswerLatest),
        1 => select(vec![Loss::Link, Loss::Pi, Loss::Conversation]).prop_map(Happening::Lose),
    ]
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn each_job_gets_one_result_and_none_but_a_claim_is_sent_twice(happenings in prop::collection::vec(happening(), 0..80)) {
        let mut queue = Queue::default();
        let mut jobs: Vec<(Owner, Job)> = Vec::new();
        let mut sends = HashMap::<u64, usize>::new();
        let mut results = HashMap::<u64, usize>::new();
        let mut latest = Ticket(0);
        for happening in happenings.into_iter().chain([Happening::Lose(Loss::Pi)]) {
            match happening {
                Happening::Push(owner, job) => {
                    queue.push(OWNERS[owner], Ticket(jobs.len() as u64), job.clone());
                    jobs.push((OWNERS[owner], job));
                }
                Happening::Release(owner) => queue.release(OWNERS[owner]),
                Happening::Cancel(ticket) => queue.cancel(Ticket(ticket)),
                Happening::Answer(ticket, done) => queue.on_done(Ticket(ticket), done),
                Happening::AnswerLatest(done) => queue.on_done(latest, done),
                Happening::Lose(loss) => queue.on_loss(loss),
            }
            let holder = queue.holder();
            if queue.start_next().is_some() {
                latest = queue.in_flight.as_ref().unwrap().ticket;
                let (owner, job) = &jobs[latest.0 as usize];
                prop_assert!(holder.is_none_or(|holder| holder == *owner) || matches!(job, Job::FollowUp(_)));
                let sent = sends.entry(latest.0).or_default();
                *sent += 1;
                prop_assert!(*sent == 1 || matches!(job, Job::Claim));
                prop_assert!(queue.start_next().is_none());
            }
            while let Some(finished) = queue.take_finished() {
                prop_assert_eq!(finished.owner, jobs[finished.ticket.0 as usize].0);
                *results.entry(finished.ticket.0).or_default() += 1;
            }
        }
        prop_assert!(queue.is_empty());
        prop_assert!(results.len() == jobs.len() && results.values().all(|&count| count == 1));
    }
}

#[test]
fn a_follow_up_passes_the_holder_but_not_an_earlier_job() {
    let [run, plan, user] = OWNERS;
    let mut queue = Queue::default();
    let started = |queue: &mut Queue| {
        queue.start_next()?;
        let ticket = queue.in_flight.as_ref()?.ticket;
        queue.on_done(ticket, Done::Ok);
        Some(ticket.0)
    };
    queue.push(run, Ticket(1), Job::Claim);
    queue.push(user, Ticket(2), Job::FollowUp("now".into()));
    queue.push(plan, Ticket(3), Job::Claim);
    queue.push(user, Ticket(4), Job::FollowUp("in plan mode".into()));
    queue.push(run, Ticket(5), Job::Send("step".into()));
    assert_eq!(std::iter::from_fn(|| started(&mut queue)).collect::<Vec<_>>(), [1, 2, 5]);
    assert_eq!(queue.who_waits(), Some((plan, run)));
    queue.release(run);
    assert_eq!(std::iter::from_fn(|| started(&mut queue)).collect::<Vec<_>>(), [3, 4]);
}
