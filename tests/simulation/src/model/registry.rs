//! ECR: images by digest, and the tags that name them.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{
    ACCOUNT, REGION,
    build::{Build, Package},
};

#[derive(Clone, Default)]
pub struct Registry {
    /// The digest of each tagged URI.
    tags: BTreeMap<String, String>,
    images: BTreeMap<String, Build>,
}

fn repository() -> String {
    format!("{ACCOUNT}.dkr.ecr.{REGION}.amazonaws.com/app")
}

pub fn image_uri(build: Build) -> String {
    format!("{}:{build:?}", repository())
}

impl Registry {
    pub fn push(&mut self, uri: &str, build: Build) {
        let digest = format!("sha256:{}", hotdrop_archive::sha256(&build.zip()).hex());
        self.images.insert(digest.clone(), build);
        self.tags.insert(uri.to_owned(), digest);
    }

    pub fn digest(&self, uri: &str) -> Option<&String> {
        match uri.split_once('@') {
            Some((_, digest)) => self.images.get_key_value(digest).map(|(digest, _)| digest),
            None => self.tags.get(uri),
        }
    }

    pub fn pull(&self, uri: &str) -> Option<Package> {
        let digest = self.digest(uri)?;
        Some(Package {
            build: self.images[digest],
            sha256: digest.trim_start_matches("sha256:").to_owned(),
            zip: Bytes::new(),
            image: Some(format!("{}@{digest}", repository())),
        })
    }
}
