//! The app that every run deploys, as a stack, as a function with no stack, or as the deployer.

mod families;
mod own;
mod stack;
pub mod standalone;

use std::collections::BTreeMap;

use hotdrop_protocol::Target;

use crate::model::{
    build::Build,
    cloudformation::template::{Definition, Tags},
    families::Family,
};

pub use self::{families::container, own::package_key, stack::exporting_stack};

pub const STACK: &str = "shop";
pub const STANDALONE: &str = "thumbnails";

pub const API: &str = "Api";
pub const WORKER: &str = "Worker";
pub const NESTED_WORKER: &str = "Child/Worker";
pub const SHARED: &str = "Shared";
pub const FLOW: &str = "Flow";
pub const EXPORT: &str = "shop-version";
pub const ALIAS_NAME: &str = "live";

/// As the name of the queue: the template reads the name from the SSM parameter of this name.
pub const FROM_SSM: &str = "/shop/queue";

/// In a NoEcho parameter, and in a variable that the template spells out.
pub const SECRET: &str = "hunter2-planted";

pub fn stack() -> Target {
    Target::Stack(STACK.to_owned())
}

pub fn standalone() -> Target {
    Target::Function(STANDALONE.to_owned())
}

/// A stack has all of it. A standalone function is `api` alone. Each of the deployer's handlers is
/// `api`, and its stack may have the queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct App {
    pub api: Function,
    pub worker: Function,
    /// Used by both functions.
    pub layer: Option<Build>,
    pub queue: Option<&'static str>,
    pub table: bool,
    /// The functions are SAM's, and not written out as the CDK does.
    pub sam: bool,
    /// The worker and the table are in a nested stack.
    pub nested: bool,
    pub flow: Option<Flow>,
    pub flag: Option<Flag>,
    /// The revision of each family that the stack has.
    pub families: [Option<u32>; Family::ALL.len()],
    /// An output exports the Version of `Api`.
    pub exports: bool,
    /// These two are in the release file, and not in the template.
    pub protected: Option<bool>,
    pub topic: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Function {
    pub build: Build,
    pub packaging: Packaging,
    pub memory: u32,
    /// The length of a variable. Lambda refuses one of over 4 KB.
    pub padding: usize,
    pub tag: Option<u32>,
    pub reserved: Option<u32>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Packaging {
    Zip,
    /// A zip under a name that ends in its hash, as SAM, the CDK and `push` write it.
    HashedZip,
    Inline,
    Image,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain,
    InVpc,
    SnapStart,
    Provisioned,
}

/// A state machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flow {
    /// Step Functions refuses the definition of revision 0.
    pub revision: u32,
    /// The definition is an artifact, and not in the template.
    pub in_file: bool,
}

/// A resource of the provider's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flag {
    pub value: &'static str,
    pub zone: &'static str,
}

impl Function {
    pub fn running(build: Build) -> Self {
        let (packaging, kind) = (Packaging::Zip, Kind::Plain);
        Self { build, packaging, memory: 128, padding: 0, tag: Some(1), reserved: None, kind }
    }

    fn key(self, target: &Target) -> String {
        match self.packaging {
            Packaging::HashedZip => hashed_key(target, self.build),
            _ => artifact_key(target, self.build),
        }
    }

    fn tags(self) -> Tags {
        self.tag.iter().map(|tag| (format!("key{}", tag % 2), tag.to_string())).collect()
    }

    fn variables(self) -> serde_json::Value {
        let mut variables = serde_json::json!({"KEY": SECRET});
        if self.padding > 0 {
            variables["PADDING"] = "x".repeat(self.padding).into();
        }
        variables
    }
}

impl Flow {
    pub fn definition(self) -> String {
        let states = format!(r#"{{"Step{}":{{"Type":"Succeed"}}}}"#, self.revision.max(1));
        format!(r#"{{"StartAt":"Step{}","States":{states}}}"#, self.revision)
    }

    pub fn key(self) -> String {
        format!("{}artifacts/flow-{}.json", stack().drop_prefix(), self.revision)
    }
}

impl App {
    pub fn first() -> Self {
        Self {
            api: Function::running(Build::healthy(1)),
            worker: Function::running(Build::healthy(2)),
            layer: None,
            queue: None,
            table: false,
            sam: false,
            nested: false,
            flow: None,
            flag: None,
            families: Default::default(),
            exports: false,
            protected: None,
            topic: None,
        }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn builds(&self) -> impl Iterator<Item = Build> {
        [self.api.build, self.worker.build].into_iter().chain(self.layer).chain(self.container())
    }

    /// As `sam package` leaves it.
    pub fn by_sam(mut self) -> Self {
        self.sam = true;
        (self.api.packaging, self.worker.packaging) = (Packaging::HashedZip, Packaging::HashedZip);
        self
    }

    pub fn worker_path(&self) -> &'static str {
        if self.nested { NESTED_WORKER } else { WORKER }
    }

    pub fn parameters() -> BTreeMap<String, String> {
        [("Token".to_owned(), format!("{SECRET}-token"))].into()
    }

    /// What is dropped for the target: a template, or a standalone function's definition.
    pub fn document(&self, target: &Target) -> String {
        match target {
            // The template is written for one stack, and names its artifacts under that one's prefix.
            Target::Stack(_) | Target::App(_) => {
                self.template().replace(&stack().drop_prefix(), &target.drop_prefix())
            }
            Target::Function(_) => standalone::document(self.api, true).to_string(),
            Target::Deployer => self.own_template(),
        }
    }

    pub fn definition(&self, target: &Target) -> Definition {
        let parameters = match target {
            Target::Stack(_) | Target::App(_) => Self::parameters(),
            Target::Function(_) => {
                return standalone::as_template(&standalone::document(self.api, true));
            }
            Target::Deployer => self.own_parameters(),
        };
        Definition::new(&self.document(target), parameters, Tags::new()).unwrap()
    }
}

pub fn hashed_key(target: &Target, build: Build) -> String {
    let hash = hotdrop_archive::sha256(&build.zip()).hex();
    format!("{}artifacts/{hash}.zip", target.drop_prefix())
}

pub fn artifact_key(target: &Target, build: Build) -> String {
    format!("{}artifacts/{build:?}.zip", target.drop_prefix())
}
