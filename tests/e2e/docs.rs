//! The generated files in `docs/` are current. `UPDATE_DOCS=1 cargo test docs` writes them anew.

use std::fs;
use std::path::Path;

fn assert_current(name: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, generated).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == generated, "{name} is out of date: UPDATE_DOCS=1 cargo test docs");
}

#[test]
fn the_workflow_schema() {
    assert_current("workflow.schema.json", &format!("{:#}\n", pi_suite::workflow::schema::schema()));
}
