//! What the function's environment says about the installation.

use hotdrop_aws::OwnResources;
use hotdrop_cloud::Arn;
use hotdrop_engine::Installation;
use hotdrop_protocol::handler::Handler;

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(
        "the variable {0} is missing or malformed; run `hotdrop install` to repair the deployer"
    )]
    Variable(&'static str),
    #[error("there is no handler named {0:?}; run `hotdrop install` to repair the deployer")]
    UnknownHandler(String),
}

pub struct Settings {
    pub handler: Option<Handler>,
    pub installation: Installation,
    pub own: OwnResources,
}

impl Settings {
    pub fn from_environment() -> Result<Self, SettingsError> {
        let variable = |name| std::env::var(name).map_err(|_| SettingsError::Variable(name));
        let handler = match variable("_HANDLER")?.as_str() {
            "any" => None,
            name => {
                let known =
                    Handler::ALL.into_iter().find(|one| one.name().replace('-', "_") == name);
                Some(known.ok_or_else(|| SettingsError::UnknownHandler(name.to_owned()))?)
            }
        };
        let execution_role = variable("HOTDROP_EXECUTION_ROLE")?;
        let role =
            Arn::parse(&execution_role).ok_or(SettingsError::Variable("HOTDROP_EXECUTION_ROLE"))?;
        // A build that deployed itself may run under an older template, which lacks these lists.
        let patterns = |name, default| {
            variable(name).as_deref().unwrap_or(default).split(',').map(str::to_owned).collect()
        };
        let installation = Installation {
            name: variable("HOTDROP_NAME")?,
            partition: role.partition.to_owned(),
            region: variable("AWS_REGION")?,
            account: role.account.to_owned(),
            drop_bucket: variable("HOTDROP_DROP_BUCKET")?,
            state_bucket: variable("HOTDROP_STATE_BUCKET")?,
            execution_role,
            providers: patterns("HOTDROP_PROVIDERS", "*"),
            hotswap_types: patterns("HOTDROP_HOTSWAP_TYPES", "none"),
        };
        let own = OwnResources {
            wake_queue: variable("HOTDROP_WAKE_QUEUE")?,
            build_project: variable("HOTDROP_BUILD_PROJECT")?,
            topic: variable("HOTDROP_TOPIC").ok().filter(|topic| topic != "none"),
        };
        Ok(Self { handler, installation, own })
    }
}
