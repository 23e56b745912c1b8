//! The code that a function must hold before a version of it is published. Anyone may have edited `$LATEST`.

use std::collections::BTreeMap;

use hotdrop_plan::{FunctionChange, Place, Swap};
use hotdrop_protocol::{
    CodeHash, ErrorCode, ResourcePath,
    function::{Code, CodeSource},
};
use hotdrop_store::record::{Record, SavedCode};

use crate::{Error, Result, context::Reader, loaded::Loaded, releases};

/// What is known of a function's code in a release.
pub struct RightCode {
    /// A source of the code, if one is known to hold exactly those bytes.
    pub source: Option<Code>,
    pub sha256: Option<CodeHash>,
}

/// The hashes that functions must have already, since their code could not be put back.
pub type Irreplaceable = BTreeMap<ResourcePath, CodeHash>;

/// `described` must come from the live release, or from a release with the same code.
pub fn right_code(record: &Record, described: &FunctionChange, release: &Loaded) -> RightCode {
    let code = with_saved_code(record, described.clone(), release).code;
    let deployed = record.code_hashes.get(&described.path);
    RightCode {
        sha256: code.as_ref().and_then(|code| code.sha256.as_ref()).or(deployed).cloned(),
        source: code
            .filter(|code| is_proven(record, code, release))
            .map(|code| from_sealed_copy(record, code)),
    }
}

/// A key without a version can be overwritten, so the stack's copy is the better source.
fn from_sealed_copy(record: &Record, mut code: Code) -> Code {
    let mut seals = record.stack.iter().flat_map(|stack| stack.seals.values());
    let seal = seals.find(|seal| Some(seal.content.as_str()) == code.sha256.as_deref());
    if let (CodeSource::Object(object), Some(Place::Object(copy))) =
        (&mut code.source, seal.map(|seal| &seal.place))
        && object.version.is_none()
    {
        object.clone_from(copy);
    }
    code
}

fn is_proven(record: &Record, code: &Code, release: &Loaded) -> bool {
    match &code.source {
        CodeSource::Object(object) => {
            let saved = record.saved_code.iter().map(|saved| &saved.artifact);
            releases::artifacts(&release.release).chain(saved).any(|one| one.object == *object)
        }
        CodeSource::Image(uri) => uri.contains('@'),
        CodeSource::Inline { .. } => true,
    }
}

/// Takes the code from our copy, where the artifact could not be vouched for.
pub fn with_saved_code(
    record: &Record,
    mut change: FunctionChange,
    release: &Loaded,
) -> FunctionChange {
    let identity = release.identity_of(&change.path, None);
    let mut copies = record.saved_code.iter();
    let saved = copies.find(|saved| saved.path == change.path && Some(&saved.identity) == identity);
    if let (Some(code), Some(saved)) = (&mut change.code, saved)
        && matches!(code.source, CodeSource::Object(_))
        && code.sha256.as_ref().is_none_or(|hash| *hash == saved.artifact.sha256)
    {
        code.source = CodeSource::Object(saved.artifact.object.clone());
        code.sha256 = Some(saved.artifact.sha256.clone());
    }
    change
}

/// Applies [`with_saved_code`] to each function of the swap.
pub fn use_saved_code(record: &Record, swap: &mut Swap, release: &Loaded) {
    for change in &mut swap.functions {
        *change = with_saved_code(record, change.clone(), release);
    }
}

/// Keeps the copies that an undo needs. A copy of an edit must never pass for the release's code.
pub fn keep_saved_code(record: &mut Record, copies: Vec<SavedCode>, live: Option<&Loaded>) {
    for mut copy in copies {
        let hash = live.and_then(|live| live.code_hash(&copy.path));
        let hash = hash.or(record.code_hashes.get(&copy.path));
        if hash.is_some_and(|hash| *hash != copy.artifact.sha256) {
            copy.identity.clear();
        }
        record.saved_code.push(copy);
    }
}

/// Gives the release's code to each function that is to be published without any. It is sent
/// only where other code runs. Code that cannot be sent becomes a condition of the publish.
pub async fn add_code_to_publish(
    cx: &Reader<'_>,
    record: &Record,
    swap: &mut Swap,
    release: &Loaded,
) -> Result<Irreplaceable> {
    let mut irreplaceable = Irreplaceable::new();
    let lacks_code = |change: &FunctionChange| change.publish.is_some() && change.code.is_none();
    if !swap.functions.iter().any(lacks_code) {
        return Ok(irreplaceable);
    }
    let described = releases::describe(cx, record, release).await?;
    for change in swap.functions.iter_mut().filter(|change| lacks_code(change)) {
        let known = described.iter().find(|one| one.change.path == change.path);
        let right = right_code(record, known.map_or(change, |one| &one.change), release);
        change.code = right.source;
        if let (None, Some(hash), Some(publish)) = (&change.code, right.sha256, &mut change.publish)
        {
            publish.code_sha256.get_or_insert_with(|| hash.clone());
            irreplaceable.insert(change.path.clone(), hash);
        }
    }
    Ok(irreplaceable)
}

/// Refuses the swap if someone has changed code that hotdrop cannot put back. It compares with what
/// was read when `swap` was prepared.
pub fn refuse_foreign_code(
    cx: &Reader<'_>,
    swap: &Swap,
    irreplaceable: &Irreplaceable,
) -> Result<()> {
    let running = cx.prepared();
    let edited = swap.functions.iter().find(|change| {
        let both = irreplaceable.get(&change.path).zip(running.get(&change.name));
        both.is_some_and(|(hash, function)| function.code_sha256 != *hash)
    });
    let Some(FunctionChange { path, .. }) = edited else { return Ok(()) };
    let message = format!(
        "{path}: someone has changed the function's code, and hotdrop has no copy of the \
         release's to put back, so no version was published; deploy the code again under a new \
         key, or drop it as code/{path}.zip"
    );
    Err(Error::refused(ErrorCode::ForeignCode, message))
}
