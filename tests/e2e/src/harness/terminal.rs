use std::{
    io::{Read, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{Receiver, channel},
};

use super::{PATIENCE, in_project};

pub const CTRL_C: &str = "\x03";

/// A command in a pseudo-terminal, with a person at the keys.
pub struct Terminal {
    child: Child,
    pieces: Receiver<Vec<u8>>,
    shown: Vec<u8>,
    /// How much of the text `read_until` has returned.
    returned: usize,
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
        // Under `nohup` the command would inherit an ignored SIGHUP, and outlive its terminal.
        let relay = format!(
            "import os, pty, signal, sys; signal.signal(signal.SIGHUP, signal.SIG_DFL); \
             sys.exit(os.waitstatus_to_exitcode(pty.spawn([{wrapper}*sys.argv[1:]])))"
        );
        let mut child = Command::new(in_project(".tools/venv/bin/python"))
            .current_dir(command.get_current_dir().unwrap_or(".".as_ref()))
            .args(["-c", &relay])
            .arg(command.get_program())
            .args(command.get_args())
            .env_clear()
            .env("TERM", "xterm")
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut screen, (sender, pieces)) = (child.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        Self { child, pieces, shown: Vec::new(), returned: 0 }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.shown).into_owned()
    }

    /// What was shown since the last call, up to the end of `awaited`.
    #[track_caller]
    pub fn read_until(&mut self, awaited: &str) -> String {
        loop {
            if let Some((before, _)) = self.text()[self.returned..].split_once(awaited) {
                self.returned += before.len() + awaited.len();
                return format!("{before}{awaited}");
            }
            match self.pieces.recv_timeout(PATIENCE) {
                Ok(piece) => self.shown.extend(piece),
                Err(_) => panic!("it did not show {awaited:?}: {}", self.text()),
            }
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    pub fn type_after(mut self, awaited: &str, keys: &str) -> Self {
        self.read_until(awaited);
        self.press(keys);
        self
    }

    /// The exit code, and all that was shown.
    pub fn end(mut self) -> (i32, String) {
        self.shown.extend(self.pieces.iter().flatten());
        (self.child.wait().unwrap().code().unwrap(), self.text())
    }
}

/// A failed test must not leave `watch` running. Closing its terminal ends it.
impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
