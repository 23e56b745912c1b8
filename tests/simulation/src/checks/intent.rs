//! What ought to run, worked out with the model's evaluator and none of the planner's.

use std::collections::BTreeMap;

use hotdrop_protocol::{
    function::Setting,
    release::{ObjectRef, PinnedCode, Release},
};
use hotdrop_store::Store;
use serde_json::Value;

use super::Verdict;
use crate::{
    app::STACK,
    driver::target,
    model::{
        STATE_BUCKET, World,
        build::Build,
        cloudformation::template::{self, Definition, FUNCTION},
        lambda::{Behaviour, Settings},
        s3::{self, Stored},
    },
};

/// A template, and the code that stands in for what it names.
#[derive(Clone)]
pub struct Intent {
    pub definition: Definition,
    pub pins: BTreeMap<String, Build>,
    /// What keys held when the release was made. Any other is read as it is now.
    pub contents: BTreeMap<String, Build>,
}

/// One function of an intent.
#[derive(PartialEq)]
pub struct Wanted {
    pub behaviour: Behaviour,
    /// Those that belong to the function, and to none of its versions.
    pub own_settings: Settings,
    pub tags: BTreeMap<String, String>,
}

impl Intent {
    pub fn new(definition: Definition) -> Self {
        Self { definition, pins: BTreeMap::new(), contents: BTreeMap::new() }
    }

    pub fn of_release(world: &World, id: &str) -> Verdict<Self> {
        let stored = world.s3.once_held(&release_object(id));
        Ok(Self::of_stored(world, stored.ok_or(format!("release {id} was never stored"))?))
    }

    pub fn of_stored(world: &World, stored: &Stored) -> Self {
        let release: Release = decode(stored);
        let mut parameters = crate::app::App::parameters();
        parameters.extend(release.parameters.iter().map(|(k, v)| (k.clone(), v.expose().into())));
        let definition = Definition::new(release.template.text.expose(), parameters, release.tags);
        let pins = release.pins.into_iter().filter_map(|(id, pin)| match pin.code {
            PinnedCode::Object(artifact) => {
                Some((id, world.s3.once_held(&artifact.object)?.build?))
            }
            PinnedCode::Image(_) => None,
        });
        let contents = release.inputs.objects.into_iter().filter_map(|(name, artifact)| {
            Some((name, world.s3.once_held(&artifact?.object)?.build?))
        });
        Self { definition: definition.unwrap(), pins: pins.collect(), contents: contents.collect() }
    }

    /// A pin lasts while templates name the code that it replaced.
    pub fn take_template(&mut self, definition: Definition) {
        let named = |definition: &Definition, id| code_of(&definition.resource(id)["Properties"]);
        let ended: Vec<_> = self
            .pins
            .keys()
            .filter(|id| named(&self.definition, id) != named(&definition, id))
            .cloned()
            .collect();
        self.pins.retain(|id, _| !ended.contains(id));
        self.definition = definition;
    }

    /// By logical id.
    pub fn functions(&self, world: &World) -> BTreeMap<String, Wanted> {
        let functions = self.definition.resources().filter(|(_, found)| found["Type"] == FUNCTION);
        functions.map(|(id, _)| (id.clone(), self.function(world, id))).collect()
    }

    fn function(&self, world: &World, id: &str) -> Wanted {
        let name = world.cloudformation.find(STACK).and_then(|stack| stack.resolve(id, None));
        let properties = self.properties(id);
        let mut settings = template::settings(&name.unwrap_or_default(), &properties);
        let Some(Setting::Layers(layers)) = settings.remove("Layers") else { unreachable!() };
        let layers = layers.iter().map(|layer| self.build(world, layer)).collect();
        let (own_settings, settings) = settings.into_iter().partition(|(_, s)| s.has_own_call());
        Wanted {
            behaviour: Behaviour { build: self.build(world, id), layers, settings },
            own_settings,
            tags: template::tags(&properties, &self.definition.tags),
        }
    }

    /// A reference to a resource stays its logical id.
    fn properties(&self, id: &str) -> Value {
        self.definition.properties(id, &|id, _| Some(id.to_owned()))
    }

    fn build(&self, world: &World, id: &str) -> Build {
        self.pins.get(id).copied().unwrap_or_else(|| {
            let named = code_of(&self.properties(id)).unwrap();
            let recorded = self.contents.get(&named.to_string()).copied();
            recorded.or_else(|| world.s3.once_held(&named)?.build).unwrap()
        })
    }
}

/// The object that a function or a layer names.
pub fn code_of(properties: &Value) -> Option<ObjectRef> {
    properties.get("Code").or(properties.get("Content")).map(template::object)
}

pub fn release_object(id: &str) -> ObjectRef {
    s3::current(STATE_BUCKET, &Store::release_key(&target(), id))
}

pub fn decode(stored: &Stored) -> Release {
    #[derive(serde::Deserialize)]
    struct Envelope {
        content: Release,
    }
    serde_json::from_slice::<Envelope>(&stored.body).unwrap().content
}
