//! What builds and tests need still works.

use std::env;

use super::{projects, report, results, run, succeeds, user};

const SERVERS: &str = "
import os, socket, tempfile
for family, address in [(socket.AF_INET, ('127.0.0.1', 0)), (socket.AF_UNIX, tempfile.mkdtemp() + '/s'), (socket.AF_UNIX, 's')]:
    server = socket.socket(family); server.bind(address); server.listen()
    socket.socket(family).connect(server.getsockname())
os.remove('s'); os.openpty()
";

#[test]
fn everyday_commands_and_servers_work_for_the_agent_and_the_check() {
    let script = "mkdir -p a/b; echo true > a/run; chmod +x a/run; a/run; mv a/run a/b/; ln a/b/run a/link; touch -d 2020-01-01 a/link
                  echo 1 > $(mktemp); echo 2 > /dev/null; echo 3 > /dev/stdout; rm $(mktemp -p /dev/shm); rm -r a; python3 servers.py
                  mkdir -p ~/.cache/new-tool; echo 4 > ~/.cache/new-tool/file; cat ~/.cache/new-tool/file > /dev/null; ls ~ / > /dev/null
                  cd $(mktemp -d); git init -q --bare remote; git init -q own; cd own; git commit -q --allow-empty -m One
                  git push -q ../remote HEAD:main; echo all works";
    let calls = [
        "bash sh -e works.sh 2>&1 | cat",
        "bash sleep 600 > /dev/null 2>&1 & echo $! > pid",
        "bash kill $(cat pid) && rm pid && echo ended",
    ];
    for (world, _) in projects(&calls) {
        world.write("works.sh", script);
        world.write("servers.py", SERVERS);
        world.commit_all();
        succeeds(&run(&world, "sh -e works.sh", &[]));
        assert_eq!([results(&world)[0].trim(), results(&world)[2].trim()], ["3\nall works", "ended"]);
        assert_eq!((&report(&world)["refused"], &report(&world)["needsYou"]), (&().into(), &serde_json::json!([])));
    }
}

/// Each package comes from a file or a repository of the test's, and passes through its tool's cache.
#[test]
fn cargo_npm_and_pip_install_with_a_cold_and_a_warm_cache() {
    let packages = r#"cd ~; cargo new -q --lib helper; git -C helper add .; git -C helper commit -qm Helper
        mkdir package; echo '{"name": "pad", "version": "1.0.0"}' > package/package.json; tar czf pad.tgz package
        mkdir w-1.dist-info; printf 'Metadata-Version: 2.1\nName: w\nVersion: 1\n' > w-1.dist-info/METADATA; touch w-1.dist-info/RECORD
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > w-1.dist-info/WHEEL; python3 -m zipfile -c w-1-py3-none-any.whl w-1.dist-info
        cd ../project; cargo init -q --name app; echo "helper = { git = 'file://$HOME/helper' }" >> Cargo.toml
        printf 'node_modules\ntarget\nCargo.lock\n' > .gitignore; echo {} > package.json; git add .; git commit -qm App"#;
    let installs = "cargo build -q && npm install --offline --no-save --silent ~/pad.tgz && \
                    python3 -m pip install -q --no-index --upgrade --target target/python ~/w-1-py3-none-any.whl";
    for (mut world, _) in projects(&[&format!("bash rm -rf target; {installs} && echo installed")]) {
        let machines = env::var_os("PATH").unwrap();
        let toolchain = std::path::Path::new(env!("CARGO")).with_file_name("");
        let python =
            std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap();
        let python = std::path::Path::new(String::from_utf8(python.stdout).unwrap().trim()).with_file_name("");
        let path = [world.bin.clone(), toolchain, python].into_iter().chain(env::split_paths(&machines));
        world.env("PATH", env::join_paths(path).unwrap());
        user(&world, &format!("{packages}; rm -rf ~/.cargo ~/.npm"));
        succeeds(&run(&world, &format!("sh -c '{installs}'"), &[]));
        assert!(results(&world)[0].contains("installed"), "{}", results(&world)[0]);
        assert_eq!(report(&world)["needsYou"], serde_json::json!([]));
        user(&world, "ls ~/.cargo/git/db/helper-* ~/.npm/_cacache");
    }
}
