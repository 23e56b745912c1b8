use std::{
    io::{Read, Write},
    process::{Child, Command, Stdio},
};

use super::in_project;

/// A command in a pseudo-terminal, with a person at the keys.
pub struct Terminal {
    child: Child,
    shown: Vec<u8>,
}

impl Terminal {
    pub fn open(command: &Command) -> Self {
        Self::with_relay(command, "")
    }

    /// In a terminal that knows its size.
    pub fn of_size(command: &Command, rows: u32, columns: u32) -> Self {
        Self::with_relay(
            command,
            &format!(
                "'/bin/sh', '-c', '/bin/stty rows {rows} cols {columns}; exec \"$@\"', 'sh', "
            ),
        )
    }

    fn with_relay(command: &Command, wrapper: &str) -> Self {
        let relay = format!(
            "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn([{wrapper}*sys.argv[1:]])))"
        );
        let child = Command::new(in_project(".tools/venv/bin/python"))
            .args(["-c", &relay])
            .arg(command.get_program())
            .args(command.get_args())
            .env_clear()
            .env("TERM", "xterm")
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        Self { child: child.unwrap(), shown: Vec::new() }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.shown).into_owned()
    }

    pub fn type_after(mut self, awaited: &str, keys: &str) -> Self {
        while !self.text().contains(awaited) {
            let mut buffer = [0; 4096];
            let count = self.child.stdout.as_mut().unwrap().read(&mut buffer).unwrap();
            assert!(count > 0, "it ended without {awaited:?}: {}", self.text());
            self.shown.extend(&buffer[..count]);
        }
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    /// The exit code, and all that was shown.
    pub fn end(mut self) -> (i32, String) {
        self.child.stdout.take().unwrap().read_to_end(&mut self.shown).unwrap();
        (self.child.wait().unwrap().code().unwrap(), self.text())
    }
}
