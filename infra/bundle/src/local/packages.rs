//! Refuses a package that Lambda could not run, before anything is uploaded.
//!
//! A false refusal blocks a deployment, so a function is checked only against what is certain.

use std::{collections::HashMap, fs::File, io::BufReader, rc::Rc};

use hotdrop_archive::{Expectation, Package, PackageError, SEARCH_PATH_VARIABLES};
use hotdrop_evaluate::{Enabled, INCLUDE, Resource, Stack, Value};
use hotdrop_protocol::release::TemplateFile;
use hotdrop_template::Node;

use super::{
    PackagingError, address, includes,
    references::type_of,
    scope::{Arguments, text_of},
};
use crate::{ArtifactFile, Error, Options, StackBundle, source::read_snippet};

/// Checks each function and layer of a finished bundle whose code is among its artifacts, by its
/// key in the drop bucket or as one of `release.assets`. Nested stacks are checked too.
pub(crate) fn check_packages(stack: &StackBundle, options: &Options) -> Result<(), Error> {
    if stack.artifacts.is_empty() {
        return Ok(());
    }
    let mut checker =
        Checker { bundle: stack, options, packages: HashMap::new(), open: Vec::new() };
    checker.check_template(&stack.template, &Arguments::of_root(options))
}

struct Checker<'a> {
    bundle: &'a StackBundle,
    options: &'a Options,
    /// By artifact key, since many functions often share one zip.
    packages: HashMap<&'a str, Rc<Package>>,
    /// The locations of the nested templates that are being checked.
    open: Vec<&'a str>,
}

impl<'a> Checker<'a> {
    fn check_template(&mut self, file: &TemplateFile, arguments: &Arguments) -> Result<(), Error> {
        // The planner reports what is wrong with a template that cannot be evaluated.
        let Some(stack) = self.evaluate(file, arguments) else { return Ok(()) };
        for (id, resource) in &stack.resources {
            let mut names = resource.properties.keys().chain(resource.unmapped.keys());
            let is_open = names.any(|name| name.starts_with("Fn::") || name == "Properties");
            if resource.enabled != Enabled::Yes || is_open {
                continue;
            }
            let place = format!("{}: the code of {id:?}", file.name);
            match resource.resource_type.as_str() {
                "AWS::Lambda::Function" => self.check_function(resource, &stack, file, &place)?,
                "AWS::Lambda::LayerVersion" => {
                    self.package(resource, "Content", &place)?;
                }
                "AWS::CloudFormation::Stack" => self.check_child(resource)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn evaluate(&self, file: &TemplateFile, arguments: &Arguments) -> Option<Stack> {
        let mut template = hotdrop_template::parse(file.text.expose()).ok()?;
        for include in includes::find(&template) {
            let snippet = if is_in_other_resource(&template, &include.holder) {
                Node::map::<&str>([])
            } else {
                let (bucket, key) =
                    include.location.as_str()?.strip_prefix("s3://")?.split_once('/')?;
                read_snippet(&self.artifact(bucket, key)?.path).ok()?.root
            };
            include.insert(&mut template, &snippet).ok()?;
        }
        let context = arguments.context(&template, self.options);
        let stack = hotdrop_evaluate::evaluate(&template, &context).ok()?;
        stack.unknown_macros.iter().all(|it| leaves_functions_alone(&it.name)).then_some(stack)
    }

    fn check_child(&mut self, resource: &Resource) -> Result<(), Error> {
        let Some(url) = resource.properties.get("TemplateURL").and_then(Value::as_str) else {
            return Ok(());
        };
        let child = self.bundle.nested.iter().find(|(at, _)| url.ends_with(&format!("/{at}")));
        if let Some((location, file)) = child.filter(|(at, _)| !self.open.contains(&at.as_str())) {
            self.open.push(location);
            self.check_template(file, &Arguments::of_child(resource.properties.get("Parameters")))?;
            self.open.pop();
        }
        Ok(())
    }

    fn check_function(
        &mut self,
        function: &Resource,
        stack: &Stack,
        file: &TemplateFile,
        place: &str,
    ) -> Result<(), Error> {
        let Some(package) = self.package(function, "Code", place)? else { return Ok(()) };
        let property = |name| function.properties.get(name);
        let named = property("Layers").map_or(&[][..], Value::one_or_many);
        let mut layers = Vec::new();
        for reference in named.iter().filter_map(Value::as_reference) {
            if let Some(layer) = stack.resources.get(&reference.path) {
                let place = format!("{}: the code of {:?}", file.name, reference.path);
                layers.extend(self.package(layer, "Content", &place)?);
            }
        }
        let architecture = match property("Architectures") {
            None => "x86_64".to_owned(),
            Some(list) => final_text(list.as_list().filter(|it| it.len() == 1).map(|it| &it[0])),
        };
        let expectation = Expectation {
            runtime: &final_text(property("Runtime")),
            handler: &final_text(property("Handler")),
            architecture: &architecture,
            has_layers: layers.len() < named.len() || may_search_elsewhere(property("Environment")),
        };
        let layers: Vec<_> = layers.iter().map(Rc::as_ref).collect();
        package.check(expectation, &layers).map_err(|cause| invalid(place, cause))
    }

    /// `None` if the property names no file of this bundle.
    fn package(
        &mut self,
        resource: &Resource,
        property: &str,
        place: &str,
    ) -> Result<Option<Rc<Package>>, Error> {
        let part = |name| resource.properties.get(property)?.get(name)?.as_str();
        let location = part("S3Bucket").zip(part("S3Key"));
        let Some(artifact) = location.and_then(|(bucket, key)| self.artifact(bucket, key)) else {
            return Ok(None);
        };
        if !self.packages.contains_key(artifact.key.as_str()) {
            let file = File::open(&artifact.path).map_err(Error::read(&artifact.path))?;
            let package = Package::read(BufReader::new(file)).map_err(|it| invalid(place, it))?;
            self.packages.insert(&artifact.key, Rc::new(package));
        }
        Ok(self.packages.get(artifact.key.as_str()).cloned())
    }

    fn artifact(&self, bucket: &str, key: &str) -> Option<&'a ArtifactFile> {
        let StackBundle { target, artifacts, release, .. } = self.bundle;
        let own_key = match release.assets.iter().find(|it| it.bucket == bucket && it.key == key) {
            Some(asset) => &asset.source,
            None if bucket == self.options.drop_bucket => {
                key.strip_prefix(&target.drop_prefix())?
            }
            None => return None,
        };
        artifacts.iter().find(|artifact| artifact.key == own_key)
    }
}

fn invalid(place: &str, cause: PackageError) -> Error {
    PackagingError::InvalidPackage { place: place.to_owned(), cause: cause.into() }.into()
}

/// Whether an address is among the properties of a resource that has no bearing on any code.
fn is_in_other_resource(template: &Node, at: &[String]) -> bool {
    let is_other = |resource| {
        let kind = type_of(resource).rsplit("::").next().unwrap_or_default();
        !matches!(kind, "" | "Function" | "LayerVersion" | "Stack" | "Application")
    };
    matches!(at, [section, _, part, ..] if section == "Resources" && part == "Properties")
        && address::get(template, &at[..2]).is_some_and(is_other)
}

/// AWS's other transforms add resources, and an unclear loop affects only where it stands.
fn leaves_functions_alone(macro_name: &str) -> bool {
    matches!(macro_name, "Fn::ForEach" | "Fn::Sub")
        || (macro_name.starts_with("AWS::") && macro_name != INCLUDE)
}

/// The value's text. An unknown value gives empty text, for which the checks pass.
fn final_text(value: Option<&Value>) -> String {
    // A loop may still fill in a placeholder in plain text.
    value.and_then(text_of).filter(|text| !text.contains('{')).unwrap_or_default()
}

fn may_search_elsewhere(environment: Option<&Value>) -> bool {
    let Some(environment) = environment else { return false };
    match environment.as_map().map(|environment| environment.get("Variables")) {
        Some(None) => false,
        Some(Some(Value::Map(variables))) => {
            SEARCH_PATH_VARIABLES.iter().any(|name| variables.contains_key(*name))
        }
        _ => true,
    }
}
