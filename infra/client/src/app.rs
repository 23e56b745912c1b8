//! Drops several stacks as one release of an app. The deployer does the rest.

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_bundle::{Place, StackBundle};
use hotdrop_protocol::{
    ErrorCode, Target,
    app::{AppFile, MemberEntry, offer_prefix},
    command::Command,
    meta::DropMetadata,
    policy::Policy,
};
use serde_json::json;

use crate::{
    Client, Error, Event, Result, ask,
    file_names::FileNames,
    nudge,
    project::dropped_package,
    push::{self, DropFile, Pushed, Until},
    upload,
};

const PARALLEL_MEMBERS: usize = 8;

pub struct Member<'a> {
    pub stack: &'a StackBundle,
    /// Earlier members that go before it.
    pub after: &'a [Target],
    /// If its `meta` is empty, the member gets the app's.
    pub metadata: DropMetadata,
}

impl<'a> Member<'a> {
    /// A bundle's stacks, in its order.
    pub fn all(stacks: &'a [StackBundle], places: &'a [Place]) -> Vec<Self> {
        let member = |(stack, place): (_, &'a Place)| Self {
            stack,
            after: &place.after,
            metadata: DropMetadata::default(),
        };
        stacks.iter().zip(places).map(member).collect()
    }
}

/// Nothing is deployed unless every member's files have arrived.
pub async fn push(
    client: &Client,
    app: &Target,
    members: &[Member<'_>],
    metadata: &DropMetadata,
    until: Until,
) -> Result<Pushed> {
    client.require_apps("deploy apps")?;
    let offers = members.iter().map(|member| offer(client, app, member));
    let file =
        AppFile { members: stream::iter(offers).buffered(PARALLEL_MEMBERS).try_collect().await? };
    file.check().map_err(|error| Error::new(ErrorCode::InvalidApp, error.to_string()))?;

    client.progress.report(Event::Dropping { target: app });
    let upload = push::put_text(client, app, "app.json", format!("{:#}", json!(file)), metadata);
    let drop = nudge::along_with(client, app, &["app.json"], upload).await?;
    push::after_drop(client, app, drop, &FileNames::default(), until).await
}

/// The only targets that the policy lets the app deploy, if it has such a list.
pub async fn listed_members(client: &Client, app: &Target) -> Result<Option<Vec<Target>>> {
    client.require_apps("deploy apps")?;
    let policy: Policy = ask(client, &Command::ConfigShow { target: Some(app.clone()) }).await?;
    Ok(policy.members)
}

/// Uploads a member's files to where they start no deployment of its own.
async fn offer(client: &Client, app: &Target, member: &Member<'_>) -> Result<MemberEntry> {
    let Member { stack, metadata, .. } = member;
    let target = &stack.target;
    let key = |content: &str, name: &str| {
        // The deployer reads the key's newest version, so two pushes with different limits must not share a key.
        let limit = if metadata.hotswap_only { "-hotswap-only" } else { "" };
        let hash = hotdrop_archive::sha256(content.as_bytes()).hex();
        format!("{}{hash}{limit}/{name}", offer_prefix(app))
    };
    let offered = async {
        if let Some(package) = dropped_package(stack) {
            if !target.is_function() {
                let message =
                    "an app deploys whole stacks, so it cannot take a zip for one function";
                return Err(Error::new(ErrorCode::Usage, message).with_hint("leave out `--app`"));
            }
            let release = key(&package.sha256_base64, &package.key);
            let object = client.in_drop_bucket(format!("{}{release}", target.drop_prefix()));
            return upload::file(client, &object, package, metadata).await.map(|_| release);
        }
        let (_, DropFile { name, body, .. }) =
            futures::try_join!(upload::artifacts(client, stack), push::drop_file(client, stack))?;
        let release = key(&body, &name);
        push::put_text(client, target, &release, body, metadata).await.map(|_| release)
    };
    let release = offered.await.map_err(|error| match error.failure.code {
        ErrorCode::AccessDenied => error.with_hint(format!(
            "list {target} in the policy's `members` of {app}; `hotdrop access {app} --as uploader` then prints the rights for it"
        )),
        _ => error,
    })?;
    Ok(MemberEntry { target: target.clone(), release, after: member.after.to_vec() })
}
