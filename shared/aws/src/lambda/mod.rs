mod invoke;
mod pacer;
mod read;
mod write;

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use async_trait::async_trait;
use aws_config::retry::RetryConfig;
use aws_sdk_lambda::{
    primitives::Blob,
    types::{
        AliasRoutingConfiguration, LayerVersionContentInput,
        ProvisionedConcurrencyStatusEnum as Status,
    },
};
use bytes::Bytes;

use hotdrop_cloud::{
    ErrorKind, Result,
    functions::{
        Alias, Function, Functions, Provisioning, PublishRequest, Reply, Routing, Trace,
        VersionSearch,
    },
};
use hotdrop_protocol::{
    CodeHash,
    function::{Code, Layer, Setting},
};

pub use self::pacer::Pacer;
use crate::{
    Aws, LONG_ATTEMPT_TIMEOUT,
    error::{Optional, SdkResult, local},
    non_empty, text, timeouts,
};

/// The SDK gives each call that answers with an alias a type of its own, with the same getters.
macro_rules! alias {
    ($found:expr) => {
        Alias {
            name: text($found.name()),
            routing: read::routing($found.function_version(), $found.routing_config()),
            revision: text($found.revision_id()),
        }
    };
}

fn for_packages() -> aws_sdk_lambda::config::Builder {
    aws_sdk_lambda::Config::builder().timeout_config(timeouts(LONG_ATTEMPT_TIMEOUT))
}

impl Aws {
    /// The client, once one call under the shared limit may be made.
    async fn paced(&self) -> &aws_sdk_lambda::Client {
        self.pacer.shared_call().await;
        self.lambda()
    }
}

#[async_trait]
impl Functions for Aws {
    async fn get(&self, name: &str, qualifier: Option<&str>) -> Result<Option<Function>> {
        self.pacer.get_function().await;
        let request = self
            .lambda()
            .get_function()
            .function_name(name)
            .set_qualifier(qualifier.map(str::to_owned));
        Ok(request.send().await.called("GetFunction").optional()?.and_then(read::function))
    }

    async fn create(
        &self,
        name: &str,
        code: &Code,
        settings: &[Setting],
        tags: &BTreeMap<String, String>,
    ) -> Result<CodeHash> {
        let lambda = self.paced().await;
        let request = write::creation(lambda, code, settings)
            .map_err(|error| local(ErrorKind::Refused, "CreateFunction", error))?;
        let request = request
            .function_name(name)
            .set_tags((!tags.is_empty()).then(|| HashMap::from_iter(tags.clone())));
        let created = request.customize().config_override(for_packages()).send().await;
        Ok(text(created.called("CreateFunction")?.code_sha256()).into())
    }

    async fn delete(&self, name: &str) -> Result<()> {
        self.paced()
            .await
            .delete_function()
            .function_name(name)
            .send()
            .await
            .called("DeleteFunction")
            .map(drop)
    }

    async fn create_alias(&self, name: &str, alias: &str, version: &str) -> Result<Alias> {
        let request = self
            .paced()
            .await
            .create_alias()
            .function_name(name)
            .name(alias)
            .function_version(version);
        let created = request.send().await.called("CreateAlias")?;
        Ok(alias!(created))
    }

    async fn delete_alias(&self, name: &str, alias: &str) -> Result<()> {
        self.paced()
            .await
            .delete_alias()
            .function_name(name)
            .name(alias)
            .send()
            .await
            .called("DeleteAlias")
            .map(drop)
    }

    async fn get_setting(&self, name: &str, like: &Setting) -> Result<Setting> {
        read::separate_setting(self.paced().await, name, like).await
    }

    async fn put_setting(&self, name: &str, setting: &Setting) -> Result<()> {
        write::separate_setting(self.paced().await, name, setting).await
    }

    async fn update_settings(
        &self,
        name: &str,
        settings: &[Setting],
        revision: &str,
    ) -> Result<()> {
        let request = self
            .paced()
            .await
            .update_function_configuration()
            .function_name(name)
            .revision_id(revision);
        let request = settings.iter().try_fold(request, write::setting);
        let request = request
            .map_err(|error| local(ErrorKind::Refused, "UpdateFunctionConfiguration", error))?;
        request.send().await.called("UpdateFunctionConfiguration").map(drop)
    }

    async fn update_code(
        &self,
        name: &str,
        code: &Code,
        revision: &str,
        publish: bool,
    ) -> Result<Function> {
        let request =
            self.paced().await.update_function_code().function_name(name).revision_id(revision);
        let request = write::code(request, code)
            .map_err(|error| local(ErrorKind::Refused, "UpdateFunctionCode", error))?;
        let config = for_packages().retry_config(pacer::eager_retries());
        let updated = request.publish(publish).customize().config_override(config).send().await;
        Ok(read::updated(&updated.called("UpdateFunctionCode")?))
    }

    async fn tag(&self, arn: &str, tags: &BTreeMap<String, String>) -> Result<()> {
        let request = self
            .paced()
            .await
            .tag_resource()
            .resource(arn)
            .set_tags(Some(HashMap::from_iter(tags.clone())));
        request.send().await.called("TagResource").map(drop)
    }

    async fn untag(&self, arn: &str, keys: &[String]) -> Result<()> {
        let request =
            self.paced().await.untag_resource().resource(arn).set_tag_keys(Some(keys.to_vec()));
        request.send().await.called("UntagResource").map(drop)
    }

    async fn publish_version(&self, name: &str, publish: PublishRequest<'_>) -> Result<Function> {
        let request =
            self.paced().await.publish_version().function_name(name).revision_id(publish.revision);
        let request = request.set_code_sha256(non_empty(Some(publish.code_sha256.as_str())));
        let request = request.set_description(publish.description.map(str::to_owned));
        Ok(read::published(&request.send().await.called("PublishVersion")?))
    }

    async fn search_versions(&self, name: &str, most_pages: usize) -> Result<VersionSearch> {
        let (mut newest, mut marker) = (None, None);
        for _ in 0..most_pages {
            let request = self
                .paced()
                .await
                .list_versions_by_function()
                .function_name(name)
                .set_marker(marker);
            let Some(page) = request.send().await.called("ListVersionsByFunction").optional()?
            else {
                return Ok(VersionSearch::default());
            };
            let number = |version: &Function| version.version.parse::<u64>().ok();
            let versions = page
                .versions()
                .iter()
                .map(read::configuration)
                .filter(|version| number(version).is_some());
            newest = versions.chain(newest).max_by_key(number);
            marker = non_empty(page.next_marker());
            if marker.is_none() {
                return Ok(VersionSearch { newest, has_more: false });
            }
        }
        Ok(VersionSearch { newest, has_more: true })
    }

    async fn delete_version(&self, name: &str, version: &str) -> Result<()> {
        // Without a qualifier, this call deletes the function.
        if version.parse::<u64>().is_err() {
            return Err(local(
                ErrorKind::Refused,
                "DeleteFunction",
                "only a numbered version may be deleted",
            ));
        }
        let request = self.paced().await.delete_function().function_name(name).qualifier(version);
        request.send().await.called("DeleteFunction").map(drop)
    }

    async fn get_alias(&self, name: &str, alias: &str) -> Result<Option<Alias>> {
        let found = self.paced().await.get_alias().function_name(name).name(alias).send().await;
        let found = found.called("GetAlias").optional()?;
        Ok(found.map(|found| alias!(found)))
    }

    async fn list_aliases(&self, name: &str) -> Result<Vec<Alias>> {
        let pages = self.paced().await.list_aliases().function_name(name).into_paginator().items();
        let found =
            pages.send().try_collect().await.called("ListAliases").optional()?.unwrap_or_default();
        Ok(found.iter().map(|found| alias!(found)).collect())
    }

    async fn update_alias(
        &self,
        name: &str,
        alias: &str,
        routing: &Routing,
        revision: &str,
    ) -> Result<Alias> {
        // Always sent: left out, the old weights might stay.
        let weights = Some(routing.extra.clone().into_iter().collect());
        let weights =
            AliasRoutingConfiguration::builder().set_additional_version_weights(weights).build();
        let request = self.paced().await.update_alias().function_name(name).name(alias);
        let request = request.function_version(&routing.version).routing_config(weights);
        let moved = request
            .set_revision_id(non_empty(Some(revision)))
            .customize()
            .config_override(aws_sdk_lambda::Config::builder().retry_config(pacer::eager_retries()))
            .send()
            .await
            .called("UpdateAlias")?;
        Ok(alias!(moved))
    }

    async fn provisioning(&self, name: &str, alias: &str) -> Result<Provisioning> {
        let ask = |config| async move {
            self.pacer.spare_call().await;
            let request = self.lambda().get_provisioned_concurrency_config();
            let request = request.function_name(name).qualifier(alias).customize();
            request.config_override(config).send().await.called("GetProvisionedConcurrencyConfig")
        };
        // The first try has no retries, because the SDK's retries would bypass the pacer and
        // compete with urgent calls.
        let usual = aws_sdk_lambda::Config::builder;
        let answer = match ask(usual().retry_config(RetryConfig::disabled())).await {
            Err(error) if error.kind == ErrorKind::Transient => ask(usual()).await,
            answer => answer,
        };
        let Some(found) = answer.optional()? else { return Ok(Provisioning::None) };
        Ok(match found.status() {
            Some(Status::Ready) => Provisioning::Ready,
            Some(Status::Failed) => Provisioning::Failed(text(found.status_reason())),
            _ => Provisioning::InProgress,
        })
    }

    async fn publish_layer(&self, layer: &Layer) -> Result<String> {
        let content = LayerVersionContentInput::builder()
            .s3_bucket(&layer.content.bucket)
            .s3_key(&layer.content.key);
        let request = self
            .paced()
            .await
            .publish_layer_version()
            .layer_name(&layer.name)
            .content(content.set_s3_object_version(layer.content.version.clone()).build())
            .set_description(layer.description.clone())
            .set_license_info(layer.license_info.clone())
            .set_compatible_runtimes(write::list(&layer.compatible_runtimes))
            .set_compatible_architectures(write::list(&layer.compatible_architectures));
        let published = request.customize().config_override(for_packages()).send().await;
        Ok(text(published.called("PublishLayerVersion")?.layer_version_arn()))
    }

    async fn has_layer_version(&self, arn: &str) -> Result<bool> {
        let found = self.paced().await.get_layer_version_by_arn().arn(arn).send().await;
        Ok(found.called("GetLayerVersionByArn").optional()?.is_some())
    }

    async fn delete_layer_version(&self, arn: &str) -> Result<()> {
        let parts = arn
            .rsplit_once(':')
            .and_then(|(layer, version)| Some((layer.rsplit(':').next()?, version.parse().ok()?)));
        let (name, version) = parts.ok_or_else(|| {
            local(ErrorKind::Refused, "DeleteLayerVersion", "no layer version's ARN")
        })?;
        let request =
            self.paced().await.delete_layer_version().layer_name(name).version_number(version);
        request.send().await.called("DeleteLayerVersion").map(drop)
    }

    async fn invoke(
        &self,
        name: &str,
        qualifier: Option<&str>,
        payload: Bytes,
        timeout: Duration,
    ) -> Result<Reply> {
        let request =
            self.lambda().invoke().function_name(name).set_qualifier(qualifier.map(str::to_owned));
        Ok(invoke::once(request.payload(Blob::new(payload)), timeout).await?.0)
    }

    async fn invoke_traced(
        &self,
        name: &str,
        qualifier: Option<&str>,
        payload: Bytes,
        timeout: Duration,
    ) -> Result<(Reply, Trace)> {
        let request =
            self.lambda().invoke().function_name(name).set_qualifier(qualifier.map(str::to_owned));
        invoke::with_log(request.payload(Blob::new(payload)), timeout).await
    }

    async fn invoke_later(&self, name: &str, payload: Bytes) -> Result<()> {
        let request = self.lambda().invoke().function_name(name).payload(Blob::new(payload));
        let event = aws_sdk_lambda::types::InvocationType::Event;
        request.invocation_type(event).send().await.called("Invoke").map(drop)
    }
}
