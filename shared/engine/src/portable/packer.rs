//! Rewrites a release's templates so that they name no installation, and lists the files they need.
//!
//! It goes by the text and not by what was evaluated, since other parameters may switch on a
//! resource that the source has switched off.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use hotdrop_plan::{Input, is_content_addressed, masked};
use hotdrop_protocol::{
    CodeHash, ResourcePath,
    build::{Build, BuildFile, NestedFile, Scope, Tie, key_of, marks},
    function::CodeSource,
    release::{Artifact, Asset, ObjectRef, PinOrigin, PinnedCode, TemplateFile},
};
use regex::Regex;

use super::ties;
use crate::{
    Error, Result,
    context::Reader,
    error::ok_unless_retryable,
    loaded::Loaded,
    releases::{self, files},
};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

pub static ARTIFACT_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"artifacts/[A-Za-z0-9_./+=@-]+"));
static ASSET_BUCKET: LazyLock<Regex> = LazyLock::new(|| pattern(r"cdk-[a-z0-9_-]{1,10}-assets-"));
static ASSET_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[A-Za-z0-9_./-]*[0-9a-f]{64}(\.[A-Za-z0-9]+)*"));

pub struct Packer<'a> {
    cx: &'a Reader<'a>,
    release: &'a Loaded,
    pub build: Build,
    /// The code that no template names by a key of its own, such as an image.
    pub unnamed_code: BTreeMap<ResourcePath, CodeHash>,
    /// The portable key of each object that has been looked at, if it is carried.
    seen: BTreeMap<ObjectRef, Option<String>>,
    /// Every template's text as it was dropped.
    texts: Vec<TemplateFile>,
}

impl<'a> Packer<'a> {
    pub async fn pack(cx: &'a Reader<'a>, release: &'a Loaded) -> Result<Self> {
        let build = Build {
            target: cx.target.clone(),
            release: release.id.clone(),
            meta: Default::default(),
            template: None,
            nested: Vec::new(),
            files: BTreeMap::new(),
            assets: Vec::new(),
            pins: BTreeMap::new(),
            code: BTreeMap::new(),
            ties: Vec::new(),
            sound_since: None,
            read_at: cx.now(),
        };
        let (unnamed_code, seen, texts) = Default::default();
        let mut packer = Self { cx, release, build, unnamed_code, seen, texts };
        if release.release.function.is_none() {
            packer.build.template = Some(packer.portable(&release.release.template).await?);
        }
        packer.add_pins()?;
        packer.add_code()?;
        packer.note_what_is_left();
        Ok(packer)
    }

    async fn portable(&mut self, file: &TemplateFile) -> Result<TemplateFile> {
        let (installation, prefix) = (self.cx.installation, self.cx.target.drop_prefix());
        let bucket = &installation.drop_bucket;
        let marked = format!("{}artifacts/", marks::PREFIX);
        let text = &file.text.expose().replace(&format!("{prefix}artifacts/"), &marked);
        self.look_into(file).await?;

        let mut keys = BTreeMap::new();
        for key in ARTIFACT_KEY.find_iter(text).map(|found| found.as_str()) {
            let object = installation.drop_object(format!("{prefix}{key}"));
            // The prefix may be computed, and then only the release knows that this is its file.
            let is_ours = self.recorded_text(&object).is_some()
                || self.recorded_object(&object).is_some()
                || text.contains(&format!("{}{key}", marks::PREFIX));
            if is_ours && files::check_reach(self.cx, &object).is_ok() {
                keys.extend(Box::pin(self.carry(object)).await?.map(|portable| (key, portable)));
            }
        }
        let renamed = ARTIFACT_KEY.replace_all(text, |found: &regex::Captures<'_>| {
            keys.get(&found[0]).cloned().unwrap_or_else(|| found[0].to_owned())
        });
        let (region, suffix) =
            (&installation.region, hotdrop_cloud::url_suffix(&installation.partition));
        let text = renamed
            .replace(&installation.url(bucket, ""), marks::URL)
            .replace(&format!("https://{bucket}.s3.{region}.{suffix}/"), marks::URL)
            .replace(bucket, marks::BUCKET);
        Ok(TemplateFile { name: file.name.clone(), text: text.into() })
    }

    /// Finds a template's ties, and the CDK's assets that it names.
    async fn look_into(&mut self, file: &TemplateFile) -> Result<()> {
        self.texts.push(file.clone());
        self.build.ties.extend(ties::in_file(self.cx.installation, file));
        if masked::is_from_stack(file) && masked::may_be_masked(file.text.expose()) {
            self.tie(Scope::Target, "its template was imported from CloudFormation, which may have replaced non-ASCII text with `?`; push the real template".to_owned());
        }
        let text = file.text.expose();
        let Some(stem) = ASSET_BUCKET.find(text).map(|found| found.as_str()) else { return Ok(()) };
        let bucket =
            format!("{stem}{}-{}", self.cx.installation.account, self.cx.installation.region);
        for found in ASSET_KEY.find_iter(text).map(|found| found.as_str()) {
            let key = found.rsplit(&bucket).next().unwrap_or(found).trim_start_matches('/');
            let object = ObjectRef { bucket: bucket.clone(), key: key.to_owned(), version: None };
            // The CDK also notes where each asset was on disk.
            if self.seen.contains_key(&object)
                || key.contains("asset.")
                || key.contains("artifacts/")
            {
                continue;
            }
            self.seen.insert(object.clone(), None);
            let source = match self.recorded_text(&object) {
                Some(nested) => {
                    Box::pin(self.look_into(nested)).await?;
                    let sha256 = hotdrop_archive::sha256(nested.text.expose().as_bytes()).base64();
                    Some(self.add_file(sha256.into(), &object, extension_of(key))?)
                }
                None => self.carry_bytes(&object).await?,
            };
            self.seen.insert(object, source.clone());
            let (bucket, key) = (format!("{stem}{}", marks::PLACE), key.to_owned());
            self.build.assets.extend(source.map(|source| Asset { source, bucket, key }));
        }
        Ok(())
    }

    /// Answers the portable key of a file under `artifacts/`, unless there is no such file.
    async fn carry(&mut self, object: ObjectRef) -> Result<Option<String>> {
        if let Some(known) = self.seen.get(&object) {
            return Ok(known.clone());
        }
        self.seen.insert(object.clone(), None);
        let extension = extension_of(&object.key);
        let text = match self.recorded_text(&object) {
            Some(file) => Some(file.clone()),
            // `push` gives a nested template this ending.
            None if extension == "template" => Some(files::read_text(self.cx, &object).await?),
            None => None,
        };
        let key = match text {
            Some(file) => {
                let file = self.portable(&file).await?;
                let hash = hotdrop_archive::sha256(file.text.expose().as_bytes()).hex();
                let key = format!("artifacts/{hash}.{extension}");
                self.build.nested.push(NestedFile { key: key.clone(), file });
                Some(key)
            }
            None => self.carry_bytes(&object).await?,
        };
        self.seen.insert(object, key.clone());
        Ok(key)
    }

    async fn carry_bytes(&mut self, object: &ObjectRef) -> Result<Option<String>> {
        let found = match self.recorded_object(object) {
            Some(recorded) => Some(recorded.clone()),
            None => ok_unless_retryable(files::identify(self.cx, object, None).await)?.flatten(),
        };
        // Other words can look like a key, such as a pattern in a policy or an image's tag.
        if found.is_none() && object.key.contains('.') && is_content_addressed(&object.key) {
            let reason = format!(
                "{:?} is missing, or is larger than 250 MB; push the release again",
                object.to_string()
            );
            self.tie(Scope::Target, reason);
        }
        let add =
            |found: Artifact| self.add_file(found.sha256, &found.object, extension_of(&object.key));
        found.map(add).transpose()
    }

    fn add_file(
        &mut self,
        sha256: CodeHash,
        object: &ObjectRef,
        extension: &str,
    ) -> Result<String> {
        let key = key_of(&sha256, extension).ok_or(Error::Inconsistent("a file has no hash"))?;
        self.build.files.insert(key.clone(), BuildFile { sha256, object: object.clone() });
        Ok(key)
    }

    fn recorded_text(&self, object: &ObjectRef) -> Option<&'a TemplateFile> {
        let mut templates = self.release.release.inputs.templates.iter();
        templates.find(|(url, _)| files::parse_url(url).as_ref() == Some(object))?.1.as_ref()
    }

    /// What the release deploys for this key, which a pin knows better than the key itself.
    fn recorded_object(&self, object: &ObjectRef) -> Option<&'a Artifact> {
        let (release, named) = (&self.release.release, Some(Input::Object(object.clone())));
        let pinned = release.pins.iter().find_map(|(path, pin)| match &pin.code {
            PinnedCode::Object(artifact) if pin.origin == PinOrigin::Content => {
                (self.release.slots.get(path)?.named == named).then_some(artifact)
            }
            _ => None,
        });
        pinned.or_else(|| release.inputs.objects.get(&object.to_string())?.as_ref())
    }

    fn add_pins(&mut self) -> Result<()> {
        for (path, pin) in &self.release.release.pins {
            if let (PinOrigin::Drop, PinnedCode::Object(code)) = (pin.origin, &pin.code) {
                let key = self.add_file(code.sha256.clone(), &code.object, "zip")?;
                self.build.pins.insert(path.clone(), key);
            }
        }
        Ok(())
    }

    /// Each function's and layer's code goes along by its hash, however the template names it.
    fn add_code(&mut self) -> Result<()> {
        let named: BTreeSet<_> =
            self.build.files.values().map(|file| file.sha256.clone()).collect();
        for (path, slot) in self.release.slots.iter().filter(|(_, slot)| !slot.is_inline) {
            // A zip whose bucket only the stack knows is found by its key.
            if slot.code.is_none() && !slot.is_image {
                continue;
            }
            let Some((code, hash)) =
                slot.code.as_ref().and_then(|it| Some((it, it.sha256.as_ref()?)))
            else {
                self.tie(
                    Scope::Target,
                    format!("hotdrop cannot tell which code {path} has; write its location as plain text"),
                );
                continue;
            };
            let artifact = releases::artifacts(&self.release.release).find(|it| it.sha256 == *hash);
            match (&code.source, artifact) {
                (CodeSource::Object(_), _) if named.contains(hash) => {}
                (CodeSource::Object(_), Some(artifact)) => {
                    self.add_file(hash.clone(), &artifact.object, "zip")?;
                }
                _ if self.build.template.is_none() => {
                    self.tie(
                        Scope::Target,
                        "its image is named in its function.yaml; push that file to the destination instead".to_owned(),
                    );
                }
                _ => {}
            }
            self.build.code.insert(path.clone(), hash.clone());
            if !named.contains(hash) {
                self.unnamed_code.insert(path.clone(), hash.clone());
            }
        }
        Ok(())
    }

    /// Ties the build to each bucket that it names, and to its target if it reads what is not carried.
    fn note_what_is_left(&mut self) {
        if self.build.template.is_none() {
            return;
        }
        let inputs = &self.release.release.inputs;
        let names = inputs.objects.keys().filter_map(|name| ObjectRef::from_uri(name));
        for object in names.chain(inputs.templates.keys().filter_map(|url| files::parse_url(url))) {
            let input = Some(Input::Object(object.clone()));
            let is_code = self.release.slots.values().any(|slot| slot.named == input);
            let is_carried = self.seen.get(&object).is_some_and(Option::is_some);
            let is_ours = object.bucket == self.cx.installation.drop_bucket;
            let naming = self.texts.iter().find(|file| file.text.expose().contains(&object.bucket));
            if !is_carried && (!is_code || (is_ours && naming.is_some())) {
                let reason = format!(
                    "it reads {:?}, which cannot be copied to the destination; give `push` a local path in its place",
                    object.to_string()
                );
                self.tie(Scope::Target, reason);
            } else if let Some(file) = naming.filter(|_| !is_ours) {
                let reason = format!("{} names the bucket {:?}", file.name, object.bucket);
                self.tie(Scope::AccountAndRegion, reason);
            }
        }
    }

    fn tie(&mut self, to: Scope, reason: String) {
        let tie = Tie { to, reason };
        if !self.build.ties.contains(&tie) {
            self.build.ties.push(tie);
        }
    }
}

/// The key goes into URLs unescaped.
fn extension_of(key: &str) -> &str {
    let extension = key.rsplit_once('.').map(|(_, extension)| extension);
    extension
        .filter(|it| !it.is_empty() && it.bytes().all(|b| b.is_ascii_alphanumeric()))
        .unwrap_or("bin")
}
