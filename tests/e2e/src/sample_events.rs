//! The handlers under `cargo lambda watch`, as `make watch` and `make invoke` run them.

use std::{
    net::TcpListener,
    process::{Child, Command, Stdio},
};

use serde_json::Value;

use crate::harness::{eventually, in_project, run};

struct Watcher(Child);

impl Drop for Watcher {
    fn drop(&mut self) {
        // SIGTERM lets it end what it has started.
        let _ = Command::new("kill").arg(self.0.id().to_string()).status();
        let _ = self.0.wait();
    }
}

#[test]
fn each_sample_event_is_handled_and_the_upload_deploys() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let tools = in_project(".tools/venv/bin");
    let mut watch = Command::new(tools.join("python"));
    watch.args(["infra/dev/watch.py", &port, "--ignore-changes"]).current_dir(in_project(""));
    // What `cargo test` tells this program would make the inner cargo build everything anew.
    let of_this_test =
        |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars().filter(|(name, _)| of_this_test(name)) {
        watch.env_remove(name);
    }
    watch.env("PATH", format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()));
    let watch = watch
        .env("PYTHONPATH", in_project("infra/local"))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _watcher = Watcher(watch.spawn().unwrap());
    let invoke = |event: &str| {
        let arguments =
            ["--silent", "invoke", &format!("EVENT={event}"), &format!("WATCH_PORT={port}")];
        let ran = run(Command::new("make").args(arguments).current_dir(in_project("")));
        serde_json::from_str::<Value>(&ran.stdout).ok().filter(|_| ran.code == 0).ok_or(ran.stderr)
    };
    assert_eq!(eventually("the handler", || invoke("invoke"))["targets"], serde_json::json!([]));
    assert_eq!(invoke("upload"), Ok(Value::Null));
    for event in ["upload-eventbridge", "stack-event", "schedule"] {
        assert_eq!(invoke(event), Ok(Value::Null), "{event}");
    }
    assert_eq!(invoke("wake").unwrap()["batchItemFailures"], serde_json::json!([]));
    eventually("the deployment", || {
        let status = invoke("invoke")?["targets"][0].take();
        if status["state"] == "succeeded" { Ok(()) } else { Err(status.to_string()) }
    });
}
