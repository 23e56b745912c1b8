//! Makes a package of dropped source, or says which build has to come first.
//!
//! What has been built is found in the state bucket, so this needs no memory of its own.

use std::io::{BufWriter, Seek, Write};

use hotdrop_archive::Sha256;
use hotdrop_plan::CodeSlot;
use hotdrop_protocol::{ErrorCode, release::ObjectRef};
use hotdrop_runtimes::{BuildPhase, Recipe};
use tempfile::NamedTempFile;

use super::files;
use crate::{Error, Result, context::Reader};

pub enum Package {
    Ready(ObjectRef),
    Unbuilt(Box<BuildOrder>),
}

pub struct BuildOrder {
    pub recipe: Recipe,
    pub phase: BuildPhase,
    pub function_name: String,
    pub source: ObjectRef,
    pub dependencies: Option<ObjectRef>,
    pub output: ObjectRef,
}

fn refusal(source: &ObjectRef, error: &hotdrop_runtimes::Error) -> Error {
    let unknown = matches!(error, hotdrop_runtimes::Error::UnknownRuntime(_));
    Error::refused(
        if unknown { ErrorCode::UnknownRuntime } else { ErrorCode::InvalidSource },
        format!("{:?}: {error}", source.key),
    )
}

pub async fn package_source(
    cx: &Reader<'_>,
    source: &ObjectRef,
    path: &str,
    slot: Option<&CodeSlot>,
) -> Result<Package> {
    let buildable =
        slot.and_then(|slot| Some((slot, slot.runtime.as_ref()?, slot.architecture.as_ref()?)));
    let Some((slot, runtime, architecture)) = buildable else {
        let message = format!(
            "{path:?} is not a function of {} with a `Runtime`, so its source cannot be built",
            cx.target
        );
        return Err(Error::refused(ErrorCode::UnknownLogicalId, message));
    };
    let (dropped, mut copy) = files::download(cx, source).await?;
    let recipe = hotdrop_runtimes::inspect(&mut copy, cx.catalogue(), runtime, architecture)
        .map_err(|error| refusal(source, &error))?;
    let function_name = slot.function_name.clone().unwrap_or_else(|| path.to_owned());
    // Under the target's own name, so that no build can plant anything for another target.
    let cached = |key: String| cx.store.object(&format!("cache/{}/{key}.zip", cx.target));
    let dependencies =
        recipe.needs(BuildPhase::Installation).then(|| cached(recipe.dependency_key()));
    let compiled = recipe.needs(BuildPhase::Compilation).then(|| {
        let inputs =
            format!("{source} {function_name} {runtime} {architecture} {}", dropped.sha256);
        cached(hotdrop_archive::sha256(inputs.as_bytes()).hex())
    });
    for (phase, output) in
        [(BuildPhase::Installation, &dependencies), (BuildPhase::Compilation, &compiled)]
    {
        if let Some(output) = output.clone()
            && cx.objects.head(&output).await?.is_none()
        {
            let dependencies =
                if phase == BuildPhase::Compilation { dependencies.clone() } else { None };
            let order = BuildOrder {
                recipe,
                phase,
                function_name,
                source: source.clone(),
                dependencies,
                output,
            };
            return Ok(Package::Unbuilt(Box::new(order)));
        }
    }

    // A compiler's output goes through the same checks as source that needs none.
    let installed = match (&compiled, &dependencies) {
        (Some(compiled), _) => {
            copy = files::download(cx, compiled).await?.1;
            None
        }
        (None, Some(dependencies)) => Some(files::download(cx, dependencies).await?.1),
        (None, None) => None,
    };
    let mut package = NamedTempFile::new()?;
    let mut writer = BufWriter::new(package.as_file_mut());
    hotdrop_runtimes::assemble(copy, installed, &mut writer)
        .map_err(|error| refusal(source, &error))?;
    writer.flush()?;
    drop(writer);
    package.rewind()?;
    let mut hash = Sha256::new();
    std::io::copy(&mut package, &mut hash)?;
    let sha256 = hash.finish().base64();
    let kept = files::kept(cx, &sha256);
    let written =
        cx.objects.put_file(&kept.bucket, &kept.key, package.path(), Some(&sha256)).await?;
    Ok(Package::Ready(ObjectRef { version: written.version, ..kept }))
}
