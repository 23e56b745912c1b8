use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use hotdrop_cloud::{
    ErrorKind, Result,
    functions::{
        Alias, Function, Functions, Provisioning, PublishRequest, Reply, Routing, Trace,
        VersionSearch,
    },
};
use hotdrop_protocol::function::{Code, CodeSource, Layer, Setting};

use super::{
    Guard::{Fence, Read, Unguarded},
    Link,
};
use crate::model::error;

const VERSIONS_PER_PAGE: usize = 50;

#[async_trait]
impl Functions for Link {
    async fn create(
        &self,
        name: &str,
        code: &Code,
        settings: &[Setting],
        tags: &BTreeMap<String, String>,
    ) -> Result<hotdrop_protocol::CodeHash> {
        let (name, source) = (name.to_owned(), code.source.clone());
        let (settings, tags) = (settings.to_vec(), tags.clone());
        self.call("CreateFunction", Unguarded, name.clone(), move |world| {
            world.begin_function(&name, world.fetch_package(&source)?, &settings)?;
            let function = world.lambda.function_mut(&name)?;
            function.tags.clone_from(&tags);
            Ok(function.latest.package.sha256.as_str().into())
        })
        .await
    }

    async fn delete(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.call("DeleteFunction", Unguarded, name.clone(), move |w| w.delete_function(&name))
            .await
    }

    async fn create_alias(&self, name: &str, alias: &str, version: &str) -> Result<Alias> {
        let (name, alias, version) = (name.to_owned(), alias.to_owned(), version.to_owned());
        self.call("CreateAlias", Unguarded, format!("{name} {version}"), move |world| {
            world.create_alias(&name, &alias, &version)
        })
        .await
    }

    async fn delete_alias(&self, name: &str, alias: &str) -> Result<()> {
        let (name, alias) = (name.to_owned(), alias.to_owned());
        self.call("DeleteAlias", Unguarded, name.clone(), move |w| w.delete_alias(&name, &alias))
            .await
    }

    async fn get(&self, name: &str, qualifier: Option<&str>) -> Result<Option<Function>> {
        let (name, qualifier) = (name.to_owned(), qualifier.map(str::to_owned));
        self.call("GetFunction", Read, format!("{name} {qualifier:?}"), move |world| {
            Ok(world.lambda.get(&name, qualifier.as_deref()))
        })
        .await
    }

    async fn get_setting(&self, name: &str, like: &Setting) -> Result<Setting> {
        let (name, like) = (name.to_owned(), like.clone());
        self.call("GetSetting", Read, name.clone(), move |world| {
            let settings = &world.lambda.function(&name)?.latest.settings;
            Ok(settings[like.property()].clone())
        })
        .await
    }

    async fn put_setting(&self, name: &str, setting: &Setting) -> Result<()> {
        let (name, setting) = (name.to_owned(), setting.clone());
        self.call("PutSetting", Unguarded, format!("{name} {setting:?}"), move |world| {
            world.put_setting(&name, &setting)
        })
        .await
    }

    async fn update_settings(
        &self,
        name: &str,
        settings: &[Setting],
        revision: &str,
    ) -> Result<()> {
        let (name, settings, revision) = (name.to_owned(), settings.to_vec(), revision.to_owned());
        self.call(
            "UpdateFunctionConfiguration",
            Fence,
            format!("{name} {settings:?}"),
            move |world| {
                if world.lambda.refused_setting.take_if(|one| settings.contains(one)).is_some() {
                    return Err(error(ErrorKind::Denied, "AccessDeniedException", "Not allowed"));
                }
                world.update_settings(&name, &settings, Some(&revision))
            },
        )
        .await
    }

    async fn update_code(
        &self,
        name: &str,
        code: &Code,
        revision: &str,
        publish: bool,
    ) -> Result<Function> {
        let (name, source, revision) = (name.to_owned(), code.source.clone(), revision.to_owned());
        self.call("UpdateFunctionCode", Fence, format!("{name} {source:?}"), move |world| {
            world.update_code(&name, world.fetch_package(&source)?, Some(&revision))?;
            let version = publish.then(|| world.publish_with_update(&name).to_string());
            Ok(world.lambda.get(&name, version.as_deref()).unwrap())
        })
        .await
    }

    async fn tag(&self, arn: &str, tags: &BTreeMap<String, String>) -> Result<()> {
        let (arn, tags) = (arn.to_owned(), tags.clone());
        self.call("TagResource", Unguarded, format!("{arn} {tags:?}"), move |world| {
            world.change_tags(&arn, &tags, &[])
        })
        .await
    }

    async fn untag(&self, arn: &str, keys: &[String]) -> Result<()> {
        let (arn, keys) = (arn.to_owned(), keys.to_vec());
        self.call("UntagResource", Unguarded, format!("{arn} {keys:?}"), move |world| {
            world.change_tags(&arn, &BTreeMap::new(), &keys)
        })
        .await
    }

    async fn publish_version(&self, name: &str, request: PublishRequest<'_>) -> Result<Function> {
        let name = name.to_owned();
        let (sha256, revision) = (request.code_sha256.to_owned(), request.revision.to_owned());
        self.call("PublishVersion", Fence, name.clone(), move |world| {
            let number = world.publish_version(&name, Some(&sha256), Some(&revision))?;
            Ok(world.lambda.get(&name, Some(&number.to_string())).unwrap())
        })
        .await
    }

    async fn search_versions(&self, name: &str, most_pages: usize) -> Result<VersionSearch> {
        let mut search = VersionSearch { newest: None, has_more: true };
        for listed in (1..=most_pages).map(|page| page * VERSIONS_PER_PAGE) {
            let name = name.to_owned();
            let page = self.call("ListVersionsByFunction", Read, name.clone(), move |world| {
                let versions = &world.lambda.function(&name)?.versions;
                let newest = versions.keys().take(listed).next_back().map(u32::to_string);
                let newest = newest.and_then(|number| world.lambda.get(&name, Some(&number)));
                Ok(VersionSearch { newest, has_more: versions.len() > listed })
            });
            search = page.await?;
            if !search.has_more {
                break;
            }
        }
        Ok(search)
    }

    async fn delete_version(&self, name: &str, version: &str) -> Result<()> {
        let (name, version) = (name.to_owned(), version.to_owned());
        self.call("DeleteFunction", Unguarded, format!("{name}:{version}"), move |world| {
            world.lambda.delete_version(&name, &version)?;
            let served = world.lambda.last_served.remove(&(name.clone(), version.clone()));
            let after = served.map(|at| (format!("{name}:{version}"), world.now - at));
            world.lambda.deleted_after.extend(after);
            Ok(())
        })
        .await
    }

    async fn get_alias(&self, name: &str, alias: &str) -> Result<Option<Alias>> {
        let (name, alias) = (name.to_owned(), alias.to_owned());
        self.call("GetAlias", Read, name.clone(), move |world| {
            Ok(world.lambda.alias(&name, &alias).ok().map(|found| found.shown(&alias)))
        })
        .await
    }

    async fn list_aliases(&self, name: &str) -> Result<Vec<Alias>> {
        let name = name.to_owned();
        self.call("ListAliases", Read, name.clone(), move |world| {
            let aliases = &world.lambda.function(&name)?.aliases;
            Ok(aliases.iter().map(|(name, alias)| alias.shown(name)).collect())
        })
        .await
    }

    async fn update_alias(
        &self,
        name: &str,
        alias: &str,
        routing: &Routing,
        revision: &str,
    ) -> Result<Alias> {
        let (name, alias) = (name.to_owned(), alias.to_owned());
        let (routing, revision) = (routing.clone(), revision.to_owned());
        self.call("UpdateAlias", Fence, format!("{name} {routing:?}"), move |world| {
            world.update_alias(&name, &alias, &routing, &revision)
        })
        .await
    }

    async fn provisioning(&self, name: &str, alias: &str) -> Result<Provisioning> {
        let (name, alias) = (name.to_owned(), alias.to_owned());
        self.call("GetProvisionedConcurrencyConfig", Read, name.clone(), move |world| {
            Ok(world.lambda.alias(&name, &alias)?.provisioning.clone())
        })
        .await
    }

    async fn publish_layer(&self, layer: &Layer) -> Result<String> {
        let layer = layer.clone();
        self.call("PublishLayerVersion", Unguarded, layer.content.to_string(), move |world| {
            let package = world.fetch_package(&CodeSource::Object(layer.content.clone()))?;
            Ok(world.publish_layer(&layer.name, package.build))
        })
        .await
    }

    async fn has_layer_version(&self, arn: &str) -> Result<bool> {
        let arn = arn.to_owned();
        self.call("GetLayerVersionByArn", Read, arn.clone(), move |world| {
            Ok(world.lambda.has_layer_version(&arn))
        })
        .await
    }

    async fn delete_layer_version(&self, arn: &str) -> Result<()> {
        let arn = arn.to_owned();
        self.call("DeleteLayerVersion", Unguarded, arn.clone(), move |world| {
            world.lambda.delete_layer_version(&arn);
            Ok(())
        })
        .await
    }

    async fn invoke(
        &self,
        name: &str,
        qualifier: Option<&str>,
        payload: Bytes,
        timeout: Duration,
    ) -> Result<Reply> {
        self.invocation(name, qualifier, &payload, timeout).await
    }

    async fn invoke_traced(
        &self,
        name: &str,
        qualifier: Option<&str>,
        payload: Bytes,
        timeout: Duration,
    ) -> Result<(Reply, Trace)> {
        let reply = self.invocation(name, qualifier, &payload, timeout).await?;
        // Careless code logs what it answers, with its environment in it.
        let log = match &reply {
            Reply::Payload(text) | Reply::Error(text) => String::from_utf8_lossy(text).into_owned(),
            Reply::TimedOut => String::new(),
        };
        Ok((reply, Trace { request_id: Some("a-request".to_owned()), log: log.into() }))
    }

    /// Only a bucket deployment's function is invoked so.
    async fn invoke_later(&self, name: &str, payload: Bytes) -> Result<()> {
        self.call("Invoke", Unguarded, name.to_owned(), move |world| {
            world.begin_site_deployment(serde_json::from_slice(&payload).unwrap());
            Ok(())
        })
        .await
    }
}
