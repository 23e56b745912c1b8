use serde_json::Value;
use tempfile::TempDir;

/// A user's project folder.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// Writes text as it is, and all else as JSON. Answers the file's path.
    pub fn write(&self, name: &str, content: &impl serde::Serialize) -> String {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let text = match serde_json::to_value(content).unwrap() {
            Value::String(text) => text,
            document => format!("{document:#}"),
        };
        std::fs::write(&path, text).unwrap();
        self.path(name)
    }
}
