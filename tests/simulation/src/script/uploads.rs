//! What uploaders put in the drop bucket and the registry.

use bytes::Bytes;
use hotdrop_cloud::objects::Condition;
use hotdrop_protocol::{Target, app::offer_prefix, release::ObjectRef};
use serde_json::json;

use super::Part;
use crate::{
    app::{self, App, FROM_SSM, Packaging},
    checks::Dropped,
    model::{
        DROP_BUCKET, Event, World, build::Build, codebuild::MISSING_LIBRARY, registry::image_uri,
        s3,
    },
    run::Run,
};

impl Run {
    pub(super) fn push(&mut self, app: App) {
        let target = self.target();
        self.world(|world| prepare(world, &target, &app));
        let name = if target.is_function() { "function.json" } else { "template.json" };
        self.drop_object(name, app.document(&target).into(), Dropped::App(app));
    }

    pub(super) fn push_release(&mut self, app: App) {
        let target = self.target();
        let template = format!("artifacts/{}.json", self.world(|w| w.fresh_id("template-")));
        self.world(|world| {
            prepare(world, &target, &app);
            upload(world, &(target.drop_prefix() + &template), app.template().into());
        });
        let mut file = json!({"template": template, "parameters": App::parameters()});
        file["termination_protection"] = json!(app.protected);
        file["notification_arns"] = json!(app.topic.map(|topic| [topic]));
        self.drop_object("release.json", file.to_string().into(), Dropped::App(app));
    }

    pub(super) fn push_app(&mut self, parts: &[Part]) {
        let offered = offer_prefix(&self.target());
        let offer = |world: &mut World, Part { target, after, app }: &Part| {
            let folder = world.fresh_id(&offered);
            let mut put = |name: &str, text: String| {
                upload(world, &format!("{target}/{folder}/{name}"), text.into());
                format!("{folder}/{name}")
            };
            let release = if target.is_function() {
                put("function.json", app.document(target))
            } else {
                let template = put("t.json", app.document(target));
                let file = json!({"template": template, "parameters": App::parameters()});
                put("release.json", file.to_string())
            };
            prepare(world, target, app);
            json!({"target": target, "release": release, "after": after})
        };
        let members: Vec<_> = self.world(|world| parts.iter().map(|it| offer(world, it)).collect());
        self.drop_object(
            "app.json",
            json!({"members": members}).to_string().into(),
            Dropped::Artifact,
        );
        let version = self.ledger.drops.last().unwrap().version.clone();
        self.ledger.app_releases.push((version, parts.to_vec()));
    }

    pub(super) fn drop_settings(&mut self, app: App) {
        let document = app::standalone::document(app.api, false).to_string();
        self.drop_object("function.json", document.into(), Dropped::Settings(app));
    }

    pub(super) fn drop_code(&mut self, path: &'static str, build: Build) {
        let key = match self.target() {
            Target::Stack(_) | Target::App(_) => format!("code/{path}.zip"),
            Target::Function(_) => "code.zip".to_owned(),
            Target::Deployer => "bootstrap.zip".to_owned(),
        };
        self.drop_object(&key, build.zip(), Dropped::Code(path, build));
    }

    pub(super) fn drop_source(&mut self, path: &'static str, build: Build, library: &str) {
        let is_function = self.target().is_function();
        let key = if is_function { "source.zip".to_owned() } else { format!("source/{path}.zip") };
        let builds = library != MISSING_LIBRARY;
        let content = if builds { Dropped::Code(path, build) } else { Dropped::Rubbish };
        self.drop_object(&key, build.source(library), content);
    }

    pub(super) fn drop_object(&mut self, relative_key: &str, body: Bytes, content: Dropped) {
        self.drop_at(self.target().drop_prefix() + relative_key, body, content);
    }

    fn drop_at(&mut self, key: String, body: Bytes, content: Dropped) {
        let (version, now) = self.world(|world| (upload(world, &key, body), world.now));
        self.ledger.note_drop(key, version, now, content);
    }

    pub(super) fn overwrite(&mut self, named: Build, build: Build) {
        let uri = image_uri(named);
        if self.world(|world| world.registry.digest(&uri).is_some()) {
            return self.world(|world| {
                world.registry.push(&uri, build);
                world.emit(Event::ImagePushed);
            });
        }
        self.drop_at(app::artifact_key(&self.target(), named), build.zip(), Dropped::Artifact);
    }

    pub(super) fn overwrite_files(&mut self, named: App, app: App) {
        self.world(|world| prepare(world, &app::stack(), &app));
        for ((old, key), (new, _)) in files(&named).into_iter().zip(files(&app)) {
            if old != new {
                self.drop_at(key, new.into(), Dropped::Artifact);
            }
        }
    }

    /// A plain delete, which leaves a delete marker.
    pub(super) fn delete_last_drop(&mut self) {
        let Some(key) = self.ledger.drops.last().map(|upload| upload.key.clone()) else { return };
        self.world(|world| world.s3.delete(&s3::current(DROP_BUCKET, &key)));
        self.ledger.note_deletion(&key);
    }

    pub(super) fn delete_artifact(&mut self, build: Build) {
        let key = app::artifact_key(&self.target(), build);
        self.world(|world| {
            for found in world.s3.list_versions(DROP_BUCKET, &key) {
                let version = Some(found.version);
                world.s3.delete(&ObjectRef { version, ..s3::current(DROP_BUCKET, &key) });
            }
        });
    }
}

/// Makes all that the app names and that is missing.
pub fn prepare(world: &mut World, target: &Target, app: &App) {
    let is_stack = matches!(target, Target::Stack(_));
    let functions = [app.api].into_iter().chain(is_stack.then_some(app.worker));
    let layer = app.layer.filter(|_| is_stack).map(|build| (Packaging::Zip, build));
    let container = app.container().map(|build| (Packaging::Image, build));
    for (packaging, build) in
        functions.map(|it| (it.packaging, it.build)).chain(layer).chain(container)
    {
        match (packaging, target) {
            (_, Target::Deployer) => {
                upload_if_missing(world, &app::package_key(build), || build.zip())
            }
            (Packaging::Zip, _) => {
                upload_if_missing(world, &app::artifact_key(target, build), || build.zip());
            }
            (Packaging::HashedZip, _) => {
                upload_if_missing(world, &app::hashed_key(target, build), || build.zip());
            }
            (Packaging::Image, _) if world.registry.digest(&image_uri(build)).is_none() => {
                world.registry.push(&image_uri(build), build);
            }
            _ => {}
        }
    }
    for (text, key) in files(app) {
        upload_if_missing(world, &key, || text.into());
    }
    if app.queue == Some(FROM_SSM) {
        world.parameters.entry(FROM_SSM.to_owned()).or_insert_with(|| "first".to_owned());
    }
    if app.flag.is_some() && world.cloudformation.find("platform").is_none() {
        world.add_stack("platform", app::exporting_stack());
    }
}

/// The text and the key of each file that the app's template names, code aside.
pub fn files(app: &App) -> Vec<(String, String)> {
    let flow = app.flow.filter(|flow| flow.in_file).map(|flow| (flow.definition(), flow.key()));
    app.nested.then(|| app.child_template()).into_iter().chain(flow).collect()
}

fn upload_if_missing(world: &mut World, key: &str, body: impl FnOnce() -> Bytes) {
    if world.s3.find(&s3::current(DROP_BUCKET, key)).is_none() {
        upload(world, key, body());
    }
}

/// Answers the object's version.
fn upload(world: &mut World, key: &str, body: Bytes) -> String {
    world.put_object(DROP_BUCKET, key, body, Condition::Always).unwrap().version.unwrap()
}
