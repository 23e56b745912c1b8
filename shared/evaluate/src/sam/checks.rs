//! The checks that SAM's translator makes of `Globals`, functions, layers and state machines.
//!
//! Code that is left out, or named by a local path, passes: `sam package` fills that in.

use hotdrop_template::Node;

use super::{
    Declaration, Serverless,
    generation::parameter,
    is_truthy,
    preference::{self, State},
    schema,
};
use crate::{
    Enabled, Error, Value,
    evaluator::Evaluator,
    refusals::{ZIP_ONLY, not_for_images},
    syntax::{field, intrinsic},
};

const RESERVED_TAGS: [&str; 3] =
    ["lambda:createdBy", "serverlessrepo:applicationId", "serverlessrepo:semanticVersion"];

pub(super) fn globals(evaluator: &mut Evaluator, template: &Node) {
    for (kind, section) in template.get("Globals").into_iter().flat_map(Node::entries) {
        if schema::is_global(kind, "").is_none() || section.as_map().is_none() {
            let message = format!(
                "`{kind}` in `Globals` must be a section that SAM knows, with a map of properties"
            );
            evaluator.refuse(section.at, message);
        }
        if evaluator.transforms.serverless_sees_values && intrinsic(section).is_some() {
            continue;
        }
        for (name, node) in section.entries() {
            if schema::is_global(kind, name) == Some(false) {
                let message = format!(
                    "SAM does not take `{name}` from `Globals.{kind}`; correct it, or move it to the resource"
                );
                evaluator.refuse(node.at, message);
            }
        }
    }
}

pub(super) fn resource(
    evaluator: &mut Evaluator,
    serverless: &Serverless,
    declaration: &Declaration,
    enabled: &Enabled,
) -> Result<(), Error> {
    // LanguageExtensions may drop what is switched off before SAM sees it.
    if evaluator.transforms.serverless_sees_values && *enabled != Enabled::Yes {
        return Ok(());
    }
    let mut check = Check { evaluator, declaration };
    check.ignored_globals(serverless);
    check.shapes();
    match declaration.kind {
        "Function" => check.function()?,
        "LayerVersion" => check.layer(),
        "StateMachine" => check.state_machine(),
        _ => {}
    }
    Ok(())
}

struct Check<'a, 'c> {
    evaluator: &'a mut Evaluator<'c>,
    declaration: &'a Declaration<'a>,
}

impl<'a> Check<'a, '_> {
    /// Whether SAM gets this node as it is written, and not what LanguageExtensions makes of it.
    fn is_seen(&self, node: &Node) -> bool {
        !self.evaluator.transforms.serverless_sees_values || intrinsic(node).is_none()
    }

    fn seen(&self, name: &str) -> Option<&'a Node> {
        self.declaration.get(name).filter(|node| self.is_seen(node))
    }

    fn has(&self, name: &str) -> bool {
        self.seen(name).is_some_and(is_truthy)
    }

    fn lacks(&self, name: &str) -> bool {
        self.declaration.truthy(name).is_none()
    }

    /// `predicate` continues a sentence that begins with the property.
    fn refuse(&mut self, name: &str, predicate: &str) {
        let Declaration { id, definition, .. } = self.declaration;
        let at = self.declaration.get(name).unwrap_or(definition).at;
        self.evaluator.refuse(at, format!("`{name}` of `{id}` {predicate}"));
    }

    fn requires(&mut self, name: &str, other: &str) {
        if self.has(name) && self.lacks(other) {
            self.refuse(name, &format!("needs `{other}`; add that"));
        }
    }

    fn excludes(&mut self, name: &str, other: &str) {
        if self.has(name) && self.has(other) {
            self.refuse(
                name,
                &format!("cannot be used together with `{other}`; remove one of them"),
            );
        }
    }

    /// Refuses a property that is not text which `is_valid`, or a `Ref` to a parameter that is.
    fn resolves_to(&mut self, name: &str, expected: &str, is_valid: fn(&str) -> bool) {
        let Some(node) = self.declaration.truthy(name) else { return };
        let value = match intrinsic(node) {
            None => node.as_str().map(Value::text),
            Some(("Ref", name)) => name.as_str().and_then(|name| parameter(self.evaluator, name)),
            Some(_) => None,
        };
        let is_refused = match &value {
            Some(value) => self.is_seen(node) && !value.as_str().is_none_or(is_valid),
            None => self.is_seen(node),
        };
        if is_refused {
            self.refuse(
                name,
                &format!("must be {expected}, written directly or as a `Ref` to a parameter"),
            );
        }
    }

    fn ignored_globals(&mut self, serverless: &Serverless) {
        let Declaration { kind, definition, .. } = self.declaration;
        let Some(globals) = serverless.globals.get(kind) else { return };
        let ignored = field(definition, "IgnoreGlobals").and_then(Node::as_list);
        let mut names = ignored.unwrap_or_default().iter().filter_map(Node::as_str);
        if let Some(name) = names.find(|name| globals.get(name).is_none()) {
            self.refuse("IgnoreGlobals", &format!("lists `{name}`, which `Globals` does not set"));
        }
    }

    fn shapes(&mut self) {
        let declaration = self.declaration;
        let Some(properties) = schema::properties(declaration.kind) else { return };
        for (name, node) in &declaration.properties {
            match schema::shape(properties, name) {
                Some(shape) => {
                    if let Some(expected) = shape.mismatch(node).filter(|_| self.is_seen(node)) {
                        self.refuse(name, &format!("must be {expected}"));
                    }
                }
                // The check of `Globals` reports these.
                None if name.starts_with("Globals.") => {}
                None if name.starts_with("Fn::")
                    && self.evaluator.transforms.serverless_sees_values => {}
                None => self.refuse(name, "is not a property that SAM knows; correct or remove it"),
            }
        }
    }

    /// Whether LanguageExtensions supplies the properties, so that none is known to be missing.
    fn is_computed(&self) -> bool {
        self.declaration.properties.keys().any(|name| name.starts_with("Fn::"))
    }

    fn location(&mut self, name: &str) {
        let Some(node) = self.seen(name) else { return };
        let is_valid = match node.as_str() {
            Some(uri) => uri.strip_prefix("s3://").is_none_or(|rest| rest.contains('/')),
            None => ["Bucket", "Key"].iter().all(|key| node.get(key).is_some_and(is_truthy)),
        };
        if !is_valid {
            self.refuse(
                name,
                "must be a path, `s3://bucket/key`, or a map with `Bucket` and `Key`",
            );
        }
    }

    fn function(&mut self) -> Result<(), Error> {
        if self.is_computed() {
            return Ok(());
        }
        self.package();
        self.events();
        if self
            .seen("CapacityProviderConfig")
            .is_some_and(|it| is_truthy(it) && it.get("Arn").is_none())
        {
            self.refuse("CapacityProviderConfig", "must be a map with an `Arn`");
        }
        self.publishing();
        if preference::state(self.evaluator, self.declaration)? == State::On {
            self.requires("DeploymentPreference", "AutoPublishAlias");
            if self.seen("DeploymentPreference").is_some_and(|node| node.get("Type").is_none()) {
                self.refuse("DeploymentPreference", "must be a map with a `Type`");
            }
        }
        if let Some(queue) = self.seen("DeadLetterQueue").filter(|node| is_truthy(node)) {
            let is_type =
                |node: &Node| !self.is_seen(node) || matches!(node.as_str(), Some("SQS" | "SNS"));
            if !queue.get("Type").is_some_and(is_type)
                || !queue.get("TargetArn").is_some_and(is_truthy)
            {
                self.refuse(
                    "DeadLetterQueue",
                    "must have a `TargetArn`, and the `Type` `SQS` or `SNS`",
                );
            }
        }
        let tags = self.seen("Tags");
        if let Some(key) = RESERVED_TAGS.iter().find(|key| tags.and_then(|t| t.get(key)).is_some())
        {
            self.refuse("Tags", &format!("has the key `{key}`, which SAM reserves; remove it"));
        }
        for other in ["ProvisionedConcurrencyConfig", "FunctionUrlConfig", "SnapStart"] {
            self.excludes("TenancyConfig", other);
        }
        for other in ["ProvisionedConcurrencyConfig", "VpcConfig"] {
            self.excludes("CapacityProviderConfig", other);
        }
        self.requires("FunctionScalingConfig", "CapacityProviderConfig");
        Ok(())
    }

    /// SAM reads the events itself, so no function may stand for them.
    fn events(&mut self) {
        let mut events = self.seen("Events").into_iter().flat_map(Node::entries);
        if events.any(|(_, event)| self.is_seen(event) && event.get("Type").is_none()) {
            self.refuse("Events", "must be a map of events that each have a `Type`");
        }
    }

    fn package(&mut self) {
        let declaration = self.declaration;
        match declaration.truthy("PackageType").map_or(Some("Zip"), Node::as_str) {
            Some("Zip") => {
                for name in ["Runtime", "Handler"] {
                    if self.lacks(name) {
                        self.refuse(name, "is missing; a function that runs a zip needs it");
                    }
                }
                if self.has("ImageConfig") {
                    self.refuse("ImageConfig", "needs `PackageType: Image`");
                }
                if declaration.get("InlineCode").is_none() {
                    self.location("CodeUri");
                }
            }
            Some("Image") => {
                let name = ZIP_ONLY.into_iter().find(|name| self.has(name));
                if let Some((name, node)) = name.and_then(|name| Some((name, self.seen(name)?))) {
                    self.evaluator.refuse(node.at, not_for_images(declaration.id, name));
                }
            }
            _ if self.has("PackageType") => self.refuse("PackageType", "must be `Zip` or `Image`"),
            _ => {}
        }
    }

    fn publishing(&mut self) {
        self.requires("ProvisionedConcurrencyConfig", "AutoPublishAlias");
        self.requires("VersionDeletionPolicy", "AutoPublishAlias");
        let policy = self.seen("VersionDeletionPolicy").and_then(Node::as_str);
        if policy.is_some_and(|policy| !matches!(policy, "Delete" | "Retain")) {
            self.refuse("VersionDeletionPolicy", "must be `Delete` or `Retain`");
        }
        self.resolves_to("AutoPublishAlias", "the name of an alias", |name| {
            !name.bytes().all(|byte| byte.is_ascii_digit())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        });
        if self.has("AutoPublishAlias") {
            self.resolves_to("AutoPublishCodeSha256", "text", |_| true);
        }
    }

    fn layer(&mut self) {
        self.location("ContentUri");
        self.resolves_to("RetentionPolicy", "`Retain` or `Delete`", |policy| {
            ["Retain", "Delete"].iter().any(|known| known.eq_ignore_ascii_case(policy))
        });
        let architectures = self.seen("CompatibleArchitectures").and_then(Node::as_list);
        let mut names = architectures.unwrap_or_default().iter().filter_map(Node::as_str);
        if names.any(|name| !matches!(name, "x86_64" | "arm64")) {
            self.refuse("CompatibleArchitectures", "may list only `x86_64` and `arm64`");
        }
    }

    fn state_machine(&mut self) {
        if self.lacks("Definition") && self.lacks("DefinitionUri") && !self.is_computed() {
            self.refuse("Definition", "is missing; give it, or `DefinitionUri`");
        }
        if self.has("DefinitionUri") {
            self.location("DefinitionUri");
        }
        if self.seen("AutoPublishAlias").is_some_and(|name| intrinsic(name).is_some()) {
            self.refuse("AutoPublishAlias", "must be plain text");
        }
        self.events();
        self.excludes("Definition", "DefinitionUri");
        self.excludes("Role", "Policies");
        self.requires("DeploymentPreference", "AutoPublishAlias");
        self.requires("UseAliasAsEventTarget", "AutoPublishAlias");
    }
}
