use super::io;

#[test]
fn a_check_is_proposed_from_the_projects_files() {
    let folder = tempfile::tempdir().unwrap();
    let after_writing = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        io::proposed_check::proposed_for(folder.path())
    };
    assert_eq!(after_writing("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#), None);
    assert_eq!(after_writing("Cargo.toml", "").unwrap(), "cargo test");
    assert_eq!(after_writing("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}}").unwrap(), "npm test");
    assert_eq!(after_writing("pnpm-lock.yaml", "").unwrap(), "pnpm test");
    assert_eq!(after_writing("Makefile", "all:\r\ntest: all\r\n").unwrap(), "make test");
}
