//! A target's state and its lease. They are one object, so that a single `If-Match` protects both.

use std::time::Duration;

use hotdrop_cloud::{ErrorKind, objects::Condition};
use hotdrop_protocol::Target;
use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::{Result, Store, StoreError, activity::Activity, document, state::TargetState, v1};

/// How long a worker that has died holds up its target.
pub const LEASE: Duration = Duration::from_secs(15);

/// A call is begun only with this much of the lease left, so that it lands before a successor starts.
const CALL_MARGIN: Duration = Duration::from_secs(10);

/// Far more than the clocks of two of Lambda's hosts differ.
const CLOCK_MARGIN: Duration = Duration::from_millis(200);

/// An idle target's worker is asked to give way only after this long, since most clean-ups end
/// sooner than it would notice a knock.
const SHORT_CLEAN_UP: Duration = Duration::from_millis(500);

const WRITE_ATTEMPTS: u32 = 4;

#[derive(Clone, Default)]
struct Entry {
    writer: String,
    /// Counts the writes. After a write with no reply, it shows whether that write landed.
    sequence: u64,
    leased_until: Option<Timestamp>,
    written_at: Option<Timestamp>,
    state: TargetState,
}

impl Entry {
    fn stored(self) -> v1::Entry {
        let Self { writer, sequence, leased_until, written_at, state } = self;
        v1::Entry { writer, sequence, leased_until, written_at, state: v1::State::store(state) }
    }
}

pub enum Opened {
    /// `abandoned` says that the last worker let its lease run out, and may have calls under way.
    Free {
        journal: Box<Journal>,
        state: Box<TargetState>,
        abandoned: bool,
    },
    Leased(Lease),
}

/// A lease that another worker holds.
pub struct Lease {
    pub holder: String,
    pub until: Timestamp,
    /// The holder does no work on a deployment, so it ends its turn if someone knocks.
    pub gives_way: bool,
}

/// One worker's handle on a target. The lease is taken by the first write, so a look costs one read.
pub struct Journal {
    store: Store,
    target: Target,
    key: String,
    writer: String,
    last: Mutex<(Entry, Option<String>)>,
}

impl Store {
    pub fn state_key(target: &Target) -> String {
        format!("{}state.json", Self::prefix(target))
    }

    /// Reads the entry, and returns it with its ETag.
    async fn entry(&self, key: &str) -> Result<Option<(Entry, String)>> {
        let Some((stored, etag)) = self.document(key).await? else { return Ok(None) };
        let v1::Entry { writer, sequence, leased_until, written_at, state } = stored;
        let state = state.open().map_err(|v1::Contradiction(why)| StoreError::Contradictory {
            key: key.to_owned(),
            why,
        })?;
        Ok(Some((Entry { writer, sequence, leased_until, written_at, state }, etag)))
    }

    /// Nothing deletes a knock: the bucket's lifecycle rule removes it.
    fn knock_key(writer: &str) -> String {
        format!("transient/knocks/{writer}")
    }

    /// Asks the holder of a lease to end its turn, since a drop or command waits.
    pub async fn knock(&self, lease: &Lease) -> Result<()> {
        self.put(&Self::knock_key(&lease.holder), Default::default()).await
    }

    /// The state as it stands, for reading only.
    pub async fn state(&self, target: &Target) -> Result<Option<TargetState>> {
        Ok(self.entry(&Self::state_key(target)).await?.map(|(entry, _)| entry.state))
    }

    pub async fn open(&self, target: &Target) -> Result<Opened> {
        let key = Self::state_key(target);
        let writer = self.cloud.clock.unique_id();
        let (entry, etag) = match self.entry(&key).await? {
            Some((entry, etag)) => (entry, Some(etag)),
            None => (Entry { state: TargetState::new(&writer), ..Entry::default() }, None),
        };
        if let Some(until) = entry.leased_until.filter(|until| *until > self.cloud.clock.now()) {
            let activity = &entry.state.activity;
            let is_long =
                entry.written_at.is_none_or(|at| at + SHORT_CLEAN_UP < self.cloud.clock.now());
            let gives_way = activity.is_housekeeping() || (*activity == Activity::Idle && is_long);
            return Ok(Opened::Leased(Lease { holder: entry.writer, until, gives_way }));
        }
        Ok(Opened::Free {
            state: Box::new(entry.state.clone()),
            abandoned: entry.leased_until.is_some(),
            journal: Box::new(Journal {
                store: self.clone(),
                target: target.clone(),
                key,
                writer,
                last: Mutex::new((entry, etag)),
            }),
        })
    }
}

impl Journal {
    /// Writes the state, and takes or renews the lease.
    pub async fn save(&self, state: &TargetState) -> Result<()> {
        self.write(&mut *self.last.lock().await, state.clone(), true).await
    }

    /// Writes the state and gives up the lease.
    pub async fn release(&self, state: &TargetState) -> Result<()> {
        self.write(&mut *self.last.lock().await, state.clone(), false).await
    }

    /// Makes sure that this worker is the target's only one for the length of a call.
    pub async fn hold(&self) -> Result<()> {
        let mut last = self.last.lock().await;
        // A renewal can take so long that it is no use by the time it is answered.
        for _ in 0..WRITE_ATTEMPTS {
            let needed_until = self.store.cloud.clock.now() + CALL_MARGIN;
            if self.lease_of(&last.0).is_some_and(|until| until > needed_until) {
                return Ok(());
            }
            let state = last.0.state.clone();
            self.write(&mut last, state, true).await?;
        }
        Err(StoreError::LeaseLost)
    }

    /// Whether the last worker had ended by `then`. If so, anything that was read from AWS since is
    /// newer than the state.
    pub async fn was_at_rest(&self, then: Timestamp) -> bool {
        let (entry, etag) = &*self.last.lock().await;
        let ended = entry.leased_until.or(entry.written_at);
        etag.is_none() || ended.is_some_and(|ended| ended + CLOCK_MARGIN < then)
    }

    /// Whether the target's state has ever been written, as far as this worker knows.
    pub async fn exists(&self) -> bool {
        self.last.lock().await.1.is_some()
    }

    /// Sets the state that the first write starts from, for a target that has no stored state.
    pub async fn start_from(&self, state: TargetState) {
        self.last.lock().await.0.state = state;
    }

    pub async fn has_knock(&self) -> Result<bool> {
        let knock = self.store.object(&Store::knock_key(&self.writer));
        Ok(self.store.cloud.objects.head(&knock).await?.is_some())
    }

    pub async fn is_held(&self) -> bool {
        self.lease_of(&self.last.lock().await.0).is_some()
    }

    /// Returns the state as it was last written, which is what a crash would leave.
    pub async fn saved_state(&self) -> TargetState {
        self.last.lock().await.0.state.clone()
    }

    fn lease_of(&self, entry: &Entry) -> Option<Timestamp> {
        entry.leased_until.filter(|_| entry.writer == self.writer)
    }

    async fn write(
        &self,
        last: &mut (Entry, Option<String>),
        state: TargetState,
        leased: bool,
    ) -> Result<()> {
        let Store { cloud, bucket } = &self.store;
        // The sequence number is used up even if the write fails, since the write may still land.
        last.0.sequence += 1;
        let entry = Entry {
            writer: self.writer.clone(),
            sequence: last.0.sequence,
            leased_until: leased.then(|| cloud.clock.now() + LEASE),
            written_at: Some(cloud.clock.now()),
            state,
        };
        let format = v1::format_of(&self.target, &entry.state);
        let body = document::encode_as(format, &self.key, &entry.clone().stored())?;
        for attempt in 1.. {
            let condition = last.1.as_deref().map_or(Condition::Absent, Condition::Matches);
            let error = match cloud.objects.put(bucket, &self.key, body.clone(), condition).await {
                Ok(written) => {
                    *last = (entry, Some(written.etag));
                    break;
                }
                Err(error) if error.is_retryable() || error.kind == ErrorKind::NotFound => error,
                Err(error) => return Err(error.into()),
            };
            // An earlier try of this write, or of another of ours, may have landed unseen.
            match self.store.entry(&self.key).await? {
                Some((found, etag)) if found.writer == self.writer => {
                    let landed = found.sequence == entry.sequence;
                    *last = (Entry { sequence: entry.sequence, ..found }, Some(etag));
                    if landed {
                        break;
                    }
                }
                found if found.as_ref().map(|(_, etag)| etag) == last.1.as_ref() => {}
                _ => return Err(StoreError::LeaseLost),
            }
            if attempt == WRITE_ATTEMPTS {
                return Err(error.into());
            }
        }
        Ok(())
    }
}
