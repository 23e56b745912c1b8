//! Uploads artifacts, and reports their bytes as they leave.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll, ready},
};

use aws_sdk_s3::primitives::{ByteStream, SdkBody};
use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_bundle::{ArtifactFile, StackBundle};
use hotdrop_cloud::{ErrorKind, objects::Objects};
use hotdrop_protocol::{meta::DropMetadata, release::ObjectRef};
use http_body::{Body, Frame, SizeHint};

use crate::{Client, Error, Event, Progress, Result, project::dropped_package};

const PARALLEL_UPLOADS: usize = 8;

/// Uploads the artifacts that the drop bucket lacks, and returns them. This starts no deployment.
pub async fn artifacts<'a>(
    client: &Client,
    stack: &'a StackBundle,
) -> Result<Vec<&'a ArtifactFile>> {
    if dropped_package(stack).is_some() {
        // Uploading it would start the deployment.
        return Ok(Vec::new());
    }
    let target = &stack.target;
    let object = |artifact: &ArtifactFile| {
        client.in_drop_bucket(format!("{}{}", target.drop_prefix(), artifact.key))
    };
    // Artifacts are named by their hash, so an object with the same key has the same content.
    let checks = stack.artifacts.iter().map(async |artifact| {
        match client.aws.head(&object(artifact)).await {
            Ok(Some(_)) => Ok(None),
            Ok(None) => Ok(Some(artifact)),
            Err(error) if error.kind == ErrorKind::Denied => Ok(Some(artifact)),
            Err(error) => Err(error),
        }
    });
    let checked: Vec<_> = stream::iter(checks).buffered(PARALLEL_UPLOADS).try_collect().await?;
    let missing: Vec<_> = checked.into_iter().flatten().collect();
    if missing.is_empty() {
        return Ok(missing);
    }
    let bytes = missing.iter().map(|artifact| size(artifact)).sum();
    client.progress.report(Event::Uploading { target, bytes });
    let uploads = missing.iter().map(async |artifact| {
        file(client, &object(artifact), artifact, &DropMetadata::default()).await
    });
    stream::iter(uploads).buffer_unordered(PARALLEL_UPLOADS).try_collect::<Vec<_>>().await?;
    let (count, total) = (missing.len(), stack.artifacts.len());
    client.progress.report(Event::Uploaded { target, count, total, bytes });
    Ok(missing)
}

pub(crate) fn size(file: &ArtifactFile) -> u64 {
    file.path.metadata().map_or(0, |metadata| metadata.len())
}

/// Returns the version of the new object.
pub(crate) async fn file(
    client: &Client,
    object: &ObjectRef,
    file: &ArtifactFile,
    metadata: &DropMetadata,
) -> Result<Option<String>> {
    let body = ByteStream::from_path(&file.path).await;
    let body = body.map_err(|error| Error::unreadable(&file.path, error))?;
    let body = counted(body, Arc::clone(&client.progress));
    let hash = Some(file.sha256_base64.as_str());
    Ok(client.aws.put_stream(&object.bucket, &object.key, body, hash, metadata).await?.version)
}

fn counted(stream: ByteStream, progress: Arc<dyn Progress>) -> ByteStream {
    let furthest = Arc::new(AtomicU64::new(0));
    stream.map(move |body| {
        let (progress, furthest) = (Arc::clone(&progress), Arc::clone(&furthest));
        SdkBody::from_body_1_x(Attempt { body, sent: 0, furthest, progress })
    })
}

/// One try at sending a file. A retry reports bytes only once it passes the tries before it.
struct Attempt {
    body: SdkBody,
    sent: u64,
    furthest: Arc<AtomicU64>,
    progress: Arc<dyn Progress>,
}

impl Body for Attempt {
    type Data = <SdkBody as Body>::Data;
    type Error = <SdkBody as Body>::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<std::result::Result<Frame<Self::Data>, Self::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if let Some(data) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            self.sent += data.len() as u64;
            let before = self.furthest.fetch_max(self.sent, Ordering::Relaxed);
            self.progress.report(Event::Sent { bytes: self.sent.saturating_sub(before) });
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        Body::is_end_stream(&self.body)
    }

    fn size_hint(&self) -> SizeHint {
        Body::size_hint(&self.body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Progress for AtomicU64 {
        fn report(&self, event: Event<'_>) {
            if let Event::Sent { bytes } = event {
                self.fetch_add(bytes, Ordering::Relaxed);
            }
        }
    }

    #[tokio::test]
    async fn bytes_are_reported_within_a_file_and_a_retry_counts_nothing_twice() {
        const SIZE: u64 = 1 << 20;
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(SIZE).unwrap();
        let sent = Arc::new(AtomicU64::new(0));
        let body = counted(ByteStream::from_path(&file).await.unwrap(), sent.clone()).into_inner();
        assert_eq!(body.content_length(), Some(SIZE));

        ByteStream::new(body.try_clone().unwrap()).next().await.unwrap().unwrap();
        assert!((1..SIZE).contains(&sent.load(Ordering::Relaxed)));
        ByteStream::new(body).collect().await.unwrap();
        assert_eq!(sent.load(Ordering::Relaxed), SIZE);
    }
}
