//! `AWS::Lambda::Function`.

pub mod code;
mod defaults;
mod encryption;
pub mod environment;
pub mod settings;
pub mod tags;

use hotdrop_evaluate::{Properties, Resource, Value};

use super::{FUNCTION, LAYER, ResourceKind, shape};
use crate::{
    FunctionChange, LayerRef, Reason,
    compare::{Draft, Modified},
    model::property,
    resolver::{Gap, Resolver, plain_text},
};

pub struct Function;

const CREATE_ONLY: [&str; 3] = ["FunctionName", "PackageType", "TenancyConfig"];
/// These change how a function is updated and published, and what its defaults are.
const OTHER_LIFECYCLE: [&str; 2] = ["CapacityProviderConfig", "DurableConfig"];

impl ResourceKind for Function {
    fn normalise(&self, properties: &mut Properties) {
        defaults::remove(properties);
    }

    fn replaces(&self, change: &Modified<'_>) -> bool {
        CREATE_ONLY.iter().any(|name| change.has(name))
    }

    fn alters(&self, _change: &Modified<'_>, attribute: &str) -> bool {
        attribute.starts_with("SnapStartResponse")
    }

    fn swap(&self, change: &Modified<'_>, draft: &mut Draft<'_>) {
        // This comes first, since it explains the other changes that go with it.
        if let Some(property) = CREATE_ONLY.into_iter().find(|name| change.has(name)) {
            return draft.block_create_only(property);
        }
        let name = swappable_name(change.path, change.new, draft);
        let mut update = FunctionChange::default();
        for property in &change.properties {
            let value = change.after(property);
            match property.as_str() {
                "Role" => {
                    draft.block(Reason::RoleChanged, property, "a new `Role` is not hotswapped")
                }
                "Code" | "Architectures" => {}
                "Environment" => update.environment = environment::changed(change, draft),
                "Layers" => update.layers = layers(value, draft),
                "Tags" => tags::apply_change(change, draft, &mut update),
                _ => match settings::reader(property) {
                    Some(read) => {
                        let name = name.as_deref().unwrap_or_default();
                        update
                            .settings
                            .extend(draft.read(change, property, |value| read(value, name)));
                    }
                    None => draft.block_unsupported(property),
                },
            }
        }
        let key = encryption::unsaved_key(change, &update, draft);
        update.settings.extend(key);
        if code::must_be_sent(change) {
            let code = code::read_available(change.path, change.new, &mut draft.resolver);
            update.code = draft.accept("Code", code);
        }
        // The function's Version may have been judged already, so its `publish` is kept.
        let entry = draft.function(change.path, name);
        let FunctionChange { path, name, publish, .. } = std::mem::take(entry);
        *entry = FunctionChange { path, name, publish, ..update };
    }
}

pub fn is_image(function: &Resource) -> bool {
    property(function, "PackageType").as_str() == Some("Image")
}

pub fn other_lifecycle(function: &Resource) -> Option<&'static str> {
    OTHER_LIFECYCLE.into_iter().find(|name| function.properties.contains_key(*name))
}

/// Whether `Properties` as a whole could not be evaluated.
pub fn is_opaque(function: &Resource) -> bool {
    function.properties.contains_key("Properties")
}

pub fn name(path: &str, function: &Resource, resolver: &mut Resolver<'_>) -> Result<String, Gap> {
    match plain_text(property(function, "FunctionName")) {
        Some(name) => Ok(name.to_owned()),
        None => resolver.physical_id(path).map(str::to_owned),
    }
}

/// The physical name of a function that is to be touched. Blocks if it must not be.
pub fn swappable_name(path: &str, function: &Resource, draft: &mut Draft<'_>) -> Option<String> {
    if let Some(cause) = other_lifecycle(function) {
        let message = format!("a function with a `{cause}` is not hotswapped");
        draft.block(Reason::UnsupportedFunction, cause, message);
    } else if is_opaque(function) {
        let message = format!("the properties of `{path}` cannot be evaluated");
        draft.block(Reason::ValueUnknown, "", message);
    }
    let name = name(path, function, &mut draft.resolver);
    draft.accept("FunctionName", name)
}

/// The function of a changed Version or Alias. Blocks if the templates do not declare it.
pub fn owner<'a>(change: &Modified<'_>, draft: &mut Draft<'a>) -> Option<(&'a str, &'a Resource)> {
    let tree = &*draft.sides.new.effective;
    let owner =
        tree.function_of(change.path).and_then(|path| Some((path, tree.get(path, FUNCTION)?)));
    if owner.is_none() {
        let message =
            "`FunctionName` is not a function of this stack, by `Ref`, ARN attribute or name";
        draft.block(Reason::FunctionNotInTemplate, "FunctionName", message);
    }
    owner
}

fn layers(value: &Value, draft: &mut Draft<'_>) -> Option<Vec<LayerRef>> {
    let list = draft.resolver.outline(value);
    let list = draft.accept("Layers", list)?;
    let members = draft.accept("Layers", shape::items(&list))?;
    let layers: Vec<_> = members.iter().map(|member| layer(member, draft)).collect();
    // Every layer is resolved before a gap stops the work, so that all questions are asked in one
    // round.
    let layers: Option<Vec<_>> = layers.into_iter().collect();
    Some(layers?.into_iter().flatten().collect())
}

/// The inner `None` is a member that turns out to be `AWS::NoValue`.
fn layer(member: &Value, draft: &mut Draft<'_>) -> Option<Option<LayerRef>> {
    let published = member.as_reference().filter(|to| {
        matches!(to.attribute.as_deref(), None | Some("LayerVersionArn"))
            && draft.sides.new.effective.get(&to.path, LAYER).is_some()
            && draft.differences.is_created(&to.path)
    });
    if let Some(to) = published {
        return Some(Some(LayerRef::Published(to.path.as_str().into())));
    }
    let arn = draft.resolver.text(member);
    Some(draft.accept("Layers", arn)?.map(LayerRef::Arn))
}
