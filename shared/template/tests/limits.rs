//! Files at and past the limits.
#![cfg(test)]

use std::{
    process::Command,
    time::{Duration, Instant},
};

use hotdrop_template::{
    ErrorKind::{self, Limit, Syntax},
    decode,
    limits::{MAX_BYTES, MAX_DEPTH, MAX_YAML_PUNCTUATION},
    parse,
};

fn repeated(start: &str, unit: &str, end: &str) -> String {
    [start, &unit.repeat((MAX_BYTES - start.len() - end.len()) / unit.len()), end].concat()
}

fn anchors(first: &str, count: usize, next: impl Fn(&str) -> String) -> String {
    let lines = (1..count)
        .map(|level| format!("a{level}: &a{level} {}\n", next(&format!("*a{}", level - 1))));
    format!("a0: &a0 {first}\n") + &lines.collect::<String>()
}

fn tenfold(alias: &str) -> String {
    format!("[{}]", [alias; 10].join(","))
}

/// A flow list with as many items as may have this much punctuation each.
fn flow_list(item: &str, marks: usize) -> String {
    format!("- [{}]\n", item.repeat((MAX_YAML_PUNCTUATION - 10) / marks))
}

type Case = (&'static str, ErrorKind, fn() -> String);

const CASES: &[Case] = &[
    ("size", Limit, || "#".repeat(MAX_BYTES + 1)),
    ("deep JSON", Limit, || repeated("", "{\"a\":", "")),
    ("deep flow", Limit, || format!("a: {}", "[".repeat(100_000))),
    ("deep block", Limit, || repeated("", "- ", "")),
    ("deep tags", Limit, || format!("a: {}{}", "!Not [".repeat(100), "]".repeat(100))),
    ("deep aliases", Limit, || anchors("x", 200, |alias| format!("[{alias}]"))),
    ("aliases of maps", Limit, || anchors("{a: {b: {c: d}}}", 12, tenfold)),
    ("aliases of a long string", Limit, || anchors(&"x".repeat(1 << 20), 4, tenfold)),
    ("merges", Limit, || anchors("{a: b}", 40, |a| format!("[{{<<: {{a: {a}, b: {a}}}}}]"))),
    ("JSON values", Limit, || repeated("[", "1,", "1]")),
    ("JSON maps", Limit, || repeated("[", r#"{"":{"":[1,1,1]}},"#, "1]")),
    ("flow values", Limit, || repeated("- [", "1,", "1]")),
    ("block values", Limit, || repeated("", "-\n", "")),
    ("tags", Limit, || flow_list("!GetAtt .,", 2) + &"-\n".repeat(10_000)),
    ("anchors", Limit, || flow_list("&a [a],", 4) + &"-\n".repeat(400_000)),
    ("empty pairs", Limit, || flow_list(":,", 2) + &"-\n".repeat(600_000)),
    ("tokens that are no values", Limit, || repeated("- [", "! ", "]")),
    ("pairs, then tokens", Syntax, || {
        repeated(&format!("- [{}", ":,".repeat(149_000)), "a #\n ", "\na]")
    }),
    ("tokens read twice", Syntax, || repeated("- [", "a #\n ", "\na]")),
    ("lines to indent", Syntax, || repeated(&format!("{}a: [", " ".repeat(100_000)), "\nx", "]")),
];

/// Where the system tells.
fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? / 1024)
}

/// Runs itself again for each case, since the peak of memory belongs to a process.
#[test]
fn huge_files_are_refused_quickly_and_in_little_memory() {
    const CASE: &str = "HOTDROP_LIMITS_CASE";
    let Ok(wanted) = std::env::var(CASE) else {
        for (name, ..) in CASES {
            let mut test = Command::new(std::env::current_exe().unwrap());
            let output = test.args(["huge_files", "--nocapture"]).env(CASE, name).output().unwrap();
            let report = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success() && report.starts_with(name), "{report}");
            print!("{report}");
        }
        return;
    };
    let (name, kind, make) = CASES.iter().find(|(name, ..)| *name == wanted).unwrap();
    let text = make();
    let started = Instant::now();
    let outcome = parse(&text).err().map(|error| error.kind);
    let (time, peak) = (started.elapsed(), peak_megabytes());
    eprintln!("{name}: {time:?}, {peak:?} MB");
    assert_eq!(outcome, Some(*kind));
    // An unoptimised build on a busy machine only has to show that nothing is quadratic.
    assert!(time < Duration::from_secs(if cfg!(debug_assertions) { 30 } else { 1 }));
    assert!(peak.is_none_or(|megabytes| megabytes < 256));
}

#[test]
fn size_is_that_of_the_clean_text() {
    let largest =
        "\r\n".repeat(MAX_BYTES).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(decode(&largest).unwrap().len(), MAX_BYTES);
    assert_eq!(decode(&vec![b' '; MAX_BYTES + 1]).unwrap_err().kind, Limit);
}

#[test]
fn nesting_is_taken_up_to_the_limit() {
    for (open, close) in [("[", "]"), ("- ", "")] {
        let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        let tree = parse(&nested(MAX_DEPTH)).unwrap();
        assert_eq!(parse(&tree.to_json()).unwrap(), tree);
        assert_eq!(parse(&nested(MAX_DEPTH + 1)).unwrap_err().kind, Limit);
    }
}

#[test]
fn the_largest_template_that_cloudformation_takes_is_read() {
    let resource = |index| {
        format!(
            "  R{index}:\n    Type: AWS::SQS::Queue\n    Properties: {{QueueName: !Sub '${{AWS::StackName}}-{index}'}}\n"
        )
    };
    let yaml = "Resources:\n".to_owned() + &(0..11_500).map(resource).collect::<String>();
    let tree = parse(&yaml).unwrap();
    let json = tree.to_json();
    assert!(yaml.len() > 1 << 20 && json.len() > 1 << 20);
    assert_eq!(parse(&json).unwrap(), tree);
}
