use jiff::Timestamp;

use super::*;
use crate::features::workflow::tests::program;

#[test]
fn finally_follows_a_failure_only_when_asked_and_never_a_stop() {
    let failed = |on_error: bool, halt| {
        let steps = r#""start": [{"msg": 1}, {"msg": 2}], "finally": [{"msg": 3}]"#;
        let mut run = Run::new(program(&format!(r#"{{{steps}, "finallyOnError": {on_error}}}"#)).unwrap());
        run.halt = halt;
        run.finish(Status::Failed("no".into()), Timestamp::UNIX_EPOCH);
        run
    };
    assert_eq!(failed(false, None).state, RunState::Ended(Outcome::Failed));
    assert_eq!(failed(true, Some(Halt::Stop)).current(), None);
    let mut run = failed(true, None);
    assert_eq!(run.current(), Some(2));
    run.finish(Status::Done, Timestamp::UNIX_EPOCH);
    assert_eq!(run.headline(), "Workflow 1 failed at msg 1 (start): no");
}
