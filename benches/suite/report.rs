//! The report of 1,000 items, beside that of the four items which it is made from.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Reply, World};
use crate::probe::{PAINTED, Probe, percentile};

const REAL_ITEMS: usize = 4;
const ITEMS: usize = 1000;
const ROUNDS: usize = 9;

/// A real run, in which the last item fails three times.
fn project_with_report() -> World {
    let world = World::new(|request| match request.replies_so_far() {
        0 => Reply::tool("bash", json!({"command": "date +%N > $(ls | wc -l).txt"})),
        _ => Reply::tool("plan_item_report", json!({"status": "done", "summary": "A long summary. ".repeat(40)})),
    });
    world.write("PLAN.md", (1..=REAL_ITEMS).map(|number| format!("- [ ] Write file {number}\n")).collect::<String>());
    world.commit_all();
    let check = format!("sh -c 'seq 200; test $(ls *.txt | wc -l) -lt {REAL_ITEMS}'");
    assert_eq!(world.run(&["run", "PLAN.md", "--check", &check]).code, 1);
    world
}

/// Repeats the report's items and their steps, under new numbers.
fn enlarge(file: &Path) {
    let mut report: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    for (list, field) in [("items", "number"), ("stepDetails", "item")] {
        let mut many = Vec::new();
        for before in (0..ITEMS).step_by(REAL_ITEMS) {
            for mut entry in report[list].as_array().unwrap().clone() {
                let Some(number) = entry[field].as_u64() else { continue };
                entry[field] = json!(before + number as usize);
                many.push(entry);
            }
        }
        report[list] = many.into();
    }
    fs::write(file, report.to_string()).unwrap();
}

pub fn thousand_items() {
    let world = project_with_report();
    let only_child = |folder: &Path| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let file = only_child(&only_child(&world.home.join(".local/state/pi-suite/reports"))).with_extension("json");
    let probe = Probe::start(&world.command(&["tui"]));
    probe.wait_for("π");
    for items in [REAL_ITEMS, ITEMS] {
        if items == ITEMS {
            enlarge(&file);
        }
        let (mut opening, mut printing) = (Vec::new(), Vec::new());
        for round in 0..ROUNDS {
            if round > 0 {
                probe.send("q");
            }
            probe.send("\x1c/report");
            probe.settle(Duration::from_millis(300));
            opening.push(probe.time("\r", "Measured"));
            let began = Instant::now();
            assert_eq!(world.run(&["report"]).code, 0);
            printing.push(began.elapsed());
        }
        let time = |key: &&str| {
            probe.settle(Duration::from_millis(50));
            probe.time(key, PAINTED)
        };
        let keys: Vec<_> = ["j", "G", "k", "g", "\t", "\t", "g"].iter().cycle().take(42).map(time).collect();
        probe.send("q");
        println!(
            "{items} items, {} kB: it opens in {:.1} ms, a key takes {:.1} ms (worst {:.1}), and printing it {:.0} ms",
            fs::metadata(&file).unwrap().len() / 1000,
            percentile(&opening, 50),
            percentile(&keys, 50),
            percentile(&keys, 100),
            percentile(&printing, 50),
        );
    }
}
