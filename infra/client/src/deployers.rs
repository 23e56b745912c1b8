//! The deployers that one project goes to: one in each of its regions.

use std::sync::Arc;

use hotdrop_protocol::ErrorCode;

use crate::{Client, Error, Progress, Result, Settings, project::Opened};

pub struct Deployers {
    /// The deployer of the caller's own region comes first, if the project needs that one.
    clients: Vec<Deployer>,
    /// The regions and the profile that the project asked for.
    asked_for: (Vec<Option<String>>, Option<String>),
}

pub struct Deployer {
    pub client: Client,
    /// The flags with which other commands reach this deployer, if the project has chosen it.
    pub flags: Option<String>,
}

impl Deployers {
    /// Finds them all, so that a missing one stops a push before anything is dropped.
    pub async fn connect(
        settings: &Settings,
        project: &Opened,
        progress: Arc<dyn Progress>,
    ) -> Result<Self> {
        let mut deployers = Self { clients: Vec::new(), asked_for: asked_for(project) };
        for region in project.regions() {
            if deployers.get(region.as_deref()).is_some() {
                continue;
            }
            let flags =
                shell_flags(&[("--region", region.as_deref()), ("--profile", project.profile())]);
            let settings = Settings {
                region: region.or_else(|| settings.region.clone()),
                profile: project.profile().map(str::to_owned).or_else(|| settings.profile.clone()),
                ..settings.clone()
            };
            let client = Client::connect(&settings, Arc::clone(&progress)).await;
            let client = client.map_err(|error| match &flags {
                Some(flags) if error.failure.code == ErrorCode::NotInstalled => error.with_hint(format!(
                    "the project names that region or profile; nothing was deployed, so run `hotdrop install {flags}` and try again"
                )),
                _ => error,
            })?;
            deployers.clients.push(Deployer { client, flags });
        }
        Ok(deployers)
    }

    /// Whether `connect` would find the same deployers for this project.
    pub fn are_for(&self, project: &Opened) -> bool {
        self.asked_for == asked_for(project)
    }

    pub fn in_region(&self, region: &str) -> Result<&Deployer> {
        self.get(Some(region)).ok_or_else(|| {
            Error::new(ErrorCode::Internal, format!("no deployer was looked for in {region}"))
        })
    }

    /// The deployer of a project that has only one region.
    pub(crate) fn first(&self) -> Result<&Client> {
        let first = self.get(None).map(|deployer| &deployer.client);
        first.ok_or_else(|| Error::new(ErrorCode::Internal, "no deployer was looked for"))
    }

    pub(crate) fn clients(&self) -> impl Iterator<Item = &Client> {
        self.clients.iter().map(|deployer| &deployer.client)
    }

    fn get(&self, region: Option<&str>) -> Option<&Deployer> {
        self.clients.iter().find(|one| region.is_none_or(|region| one.client.region() == region))
    }
}

fn asked_for(project: &Opened) -> (Vec<Option<String>>, Option<String>) {
    (project.regions(), project.profile().map(str::to_owned))
}

/// The flags that have a value, as they would be typed.
pub fn shell_flags(flags: &[(&str, Option<&str>)]) -> Option<String> {
    let given =
        flags.iter().filter_map(|(flag, value)| Some(format!("{flag} {}", shell_word((*value)?))));
    given.reduce(|all, flag| format!("{all} {flag}"))
}

/// Quotes a name from the project's files, since the user may copy it into a shell.
fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_never_read_as_shell() {
        assert_eq!(["live-1", "it's $(date)"].map(shell_word), ["live-1", r"'it'\''s $(date)'"]);
    }
}
