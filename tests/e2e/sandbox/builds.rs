//! What builds and tests need still works.

use std::env;
use std::path::Path;
use std::process::Command;

use super::{projects, report, results, run, succeeds, user};
use crate::guard::TOOLS_PATH;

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

/// Makes a package for each toolchain in the home folder, and a project that needs them.
const PACKAGES: &str = r#"
cd ~; cargo new -q --lib helper; git -C helper add .; git -C helper commit -qm Helper
mkdir package; echo '{"name": "pad", "version": "1.0.0"}' > package/package.json; tar czf pad.tgz package
mkdir w-1.dist-info; printf 'Metadata-Version: 2.1\nName: w\nVersion: 1\n' > w-1.dist-info/METADATA; touch w-1.dist-info/RECORD
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > w-1.dist-info/WHEEL; python3 -m zipfile -c w-1-py3-none-any.whl w-1.dist-info
mkdir -p m.invalid@v1.0.0 proxy/m.invalid/@v; echo 'package m' > m.invalid@v1.0.0/m.go; at=proxy/m.invalid/@v/v1.0.0
echo 'module m.invalid' > $at.mod; echo '{"Version": "v1.0.0"}' > $at.info; python3 -m zipfile -c $at.zip m.invalid@v1.0.0
cd ../project; cargo init -q --name app; echo "helper = { git = 'file://$HOME/helper' }" >> Cargo.toml; echo {} > package.json
printf 'module app\ngo 1.16\nrequire m.invalid v1.0.0\n' > go.mod; printf 'package app\nimport _ "m.invalid"\n' > app.go
printf 'node_modules\ntarget\nCargo.lock\ngo.sum\n' > .gitignore
cat > install.sh <<'END'
rm -rf target; cargo build -q; npm install --offline --no-save --silent ~/pad.tgz
python3 -m pip install -q --no-index --target target/pip ~/w-1-py3-none-any.whl
uv pip install -q --offline --target target/uv ~/w-1-py3-none-any.whl
GOPROXY=file://$HOME/proxy GOSUMDB=off go build -mod=mod -modcacherw .; echo installed
END
git add .; git commit -qm App; rm -rf ~/.cargo ~/.npm"#;

/// The first check finds each cache cold, and the agent finds it warm.
#[test]
fn cargo_npm_pip_uv_and_go_install_through_their_caches() {
    // A version manager's stand-ins for these would look for them in the home folder.
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap().stdout;
    let programs =
        [env!("CARGO"), str::from_utf8(&python).unwrap().trim()].map(|file| Path::new(file).with_file_name(""));
    for (mut world, _) in projects(&["bash sh -e install.sh"]) {
        let path = [world.bin.clone()].into_iter().chain(programs.clone()).chain(env::split_paths(&*TOOLS_PATH));
        world.env("PATH", env::join_paths(path).unwrap());
        user(&world, PACKAGES);
        succeeds(&run(&world, "sh -e install.sh", &[]));
        assert!(results(&world)[0].contains("installed"), "{}", results(&world)[0]);
        assert_eq!(report(&world)["needsYou"], serde_json::json!([]));
        user(
            &world,
            "ls ~/.cargo/git/db/helper-* ~/.npm/_cacache ~/.cache/uv ~/.cache/go-build ~/go/pkg/mod/m.invalid@v1.0.0",
        );
    }
}
