use async_trait::async_trait;
use aws_sdk_codebuild::types::{
    CredentialProviderType, EnvironmentVariable, ImagePullCredentialsType, RegistryCredential,
    StatusType,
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
