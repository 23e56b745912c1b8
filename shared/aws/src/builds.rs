use async_trait::async_trait;
use aws_sdk_codebuild::types::{
    Build, BuildPhaseType, CredentialProviderType, EnvironmentVariable, ImagePullCredentialsType,
    RegistryCredential, StatusType,
};
use hotdrop_cloud::{
    ErrorKind, Result,
    builds::{BuildRequest, BuildStatus, Builds},
};

use crate::{
    Aws,
    error::{SdkResult, local},
    non_empty, text,
};

/// How Docker Hub and ECR Public word a throttled pull, in lower case.
const THROTTLE_MESSAGES: [&str; 4] =
    ["toomanyrequests", "too many requests", "rate exceeded", "pull rate limit"];

/// CodeBuild's reason, if the pull of the build's image was throttled. Only provisioning counts: later
/// phases run the build's own commands, whose failures can be worded in the same way.
fn throttled_pull(build: &Build) -> Option<String> {
    if !matches!(build.build_status()?, StatusType::Failed | StatusType::Fault) {
        return None;
    }
    let is_throttle = |message: &String| {
        let message = message.to_lowercase();
        THROTTLE_MESSAGES.iter().any(|words| message.contains(words))
    };
    build
        .phases()
        .iter()
        .filter(|phase| phase.phase_type() == Some(&BuildPhaseType::Provisioning))
        .flat_map(|phase| phase.contexts())
        .map(|context| text(context.message()))
        .find(is_throttle)
}

/// With a quota of one build, the wait behind another can outlast the project's limit.
fn expired_in_queue(build: &Build) -> Option<String> {
    let mut queued =
        build.phases().iter().filter(|it| it.phase_type() == Some(&BuildPhaseType::Queued));
    queued
        .any(|phase| phase.phase_status() == Some(&StatusType::TimedOut))
        .then(|| "it timed out in CodeBuild's queue, waiting for the account's quota of concurrent builds".to_owned())
}

#[async_trait]
impl Builds for Aws {
    async fn start(&self, build: &BuildRequest) -> Result<String> {
        let invalid = |error| local(ErrorKind::Refused, "StartBuild", error);
        let variables = build.variables.iter().map(|(name, value)| {
            EnvironmentVariable::builder().name(name).value(value.expose()).build()
        });
        let credential = build.registry_credentials.as_ref().map(|secret| {
            RegistryCredential::builder()
                .credential(secret)
                .credential_provider(CredentialProviderType::SecretsManager)
                .build()
        });
        let is_codebuilds_own = build.image.starts_with("aws/codebuild/");
        let puller = if is_codebuilds_own {
            ImagePullCredentialsType::Codebuild
        } else {
            ImagePullCredentialsType::ServiceRole
        };
        let request = self
            .codebuild()
            .start_build()
            .project_name(&self.own("StartBuild")?.build_project)
            .idempotency_token(&build.token)
            .buildspec_override(&build.buildspec)
            .image_override(&build.image)
            .image_pull_credentials_type_override(puller)
            .environment_type_override(build.environment_type.into())
            .set_registry_credential_override(credential.transpose().map_err(invalid)?)
            .set_environment_variables_override(Some(
                variables.collect::<std::result::Result<_, _>>().map_err(invalid)?,
            ));
        Ok(text(
            request.send().await.called("StartBuild")?.build_value().and_then(|build| build.id()),
        ))
    }

    async fn status(&self, id: &str) -> Result<BuildStatus> {
        let found =
            self.codebuild().batch_get_builds().ids(id).send().await.called("BatchGetBuilds")?;
        let build = found
            .builds()
            .first()
            .ok_or_else(|| local(ErrorKind::NotFound, "BatchGetBuilds", "no such build"))?;
        if let Some(reason) = throttled_pull(build).or_else(|| expired_in_queue(build)) {
            return Ok(BuildStatus::Throttled(reason));
        }
        Ok(match build.build_status() {
            None | Some(StatusType::InProgress) => BuildStatus::Running,
            Some(StatusType::Succeeded) => BuildStatus::Succeeded,
            Some(status) => {
                let mut contexts = build.phases().iter().flat_map(|phase| phase.contexts());
                let reason = contexts.find_map(|context| non_empty(context.message()));
                BuildStatus::Failed(reason.unwrap_or_else(|| format!("CodeBuild says {status}")))
            }
        })
    }

    async fn stop(&self, id: &str) -> Result<()> {
        self.codebuild().stop_build().id(id).send().await.called("StopBuild").map(drop)
    }
}
