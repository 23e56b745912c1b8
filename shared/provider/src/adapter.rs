//! For writing a provider in Rust: implement [`Provider`], and hand each event to a [`Dispatcher`].

use async_trait::async_trait;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::wire::{
    Call, CheckResult, CreateResult, DiffResult, MethodError, Object, ReadResult, Request,
    UpdateResult,
};

pub enum Error {
    /// The deployer applies the method's default.
    Unimplemented,
    Failed(Box<MethodError>),
}

impl From<MethodError> for Error {
    fn from(error: MethodError) -> Self {
        Self::Failed(Box::new(error))
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        MethodError::new(error.to_string()).into()
    }
}

pub type Result<T> = std::result::Result<T, Error>;

#[async_trait]
pub trait Provider: Send + Sync {
    /// Runs before the first call, and again whenever the configuration is another.
    async fn configure(&mut self, _config: &Object) -> Result<()> {
        Ok(())
    }

    async fn check(&self, _olds: Object, _news: Object) -> Result<CheckResult> {
        Err(Error::Unimplemented)
    }

    async fn diff(&self, _id: &str, _olds: Object, _news: Object) -> Result<DiffResult> {
        Err(Error::Unimplemented)
    }

    async fn create(&self, news: Object) -> Result<CreateResult>;

    async fn read(&self, _id: &str, _olds: Object) -> Result<ReadResult> {
        Err(Error::Unimplemented)
    }

    async fn update(&self, _id: &str, _olds: Object, _news: Object) -> Result<UpdateResult> {
        Err(Error::Unimplemented)
    }

    async fn delete(&self, _id: &str, _olds: Object) -> Result<()> {
        Err(Error::Unimplemented)
    }
}

/// Make one per process, so that `configure` is not repeated.
pub struct Dispatcher<P>(Mutex<Configured<P>>);

struct Configured<P> {
    provider: P,
    config: Option<Object>,
}

impl<P: Provider> Dispatcher<P> {
    pub fn new(provider: P) -> Self {
        Self(Mutex::new(Configured { provider, config: None }))
    }

    /// The function's answer to `event`. A failure is an answer too.
    pub async fn dispatch(&self, event: Value) -> Value {
        match self.call(event).await {
            Ok(answer) => answer,
            Err(Error::Unimplemented) => json!({"unimplemented": true}),
            Err(Error::Failed(error)) => json!({"error": error}),
        }
    }

    async fn call(&self, event: Value) -> Result<Value> {
        // Serde's own message could quote an input.
        let Request { call, config } = serde_json::from_value(event)
            .map_err(|_| MethodError::new("the event is not a call to a provider"))?;
        let mut current = self.0.lock().await;
        if current.config.as_ref() != Some(&config) {
            // One that fails half-way leaves no configuration in force.
            current.config = None;
            current.provider.configure(&config).await?;
            current.config = Some(config);
        }
        let provider = &current.provider;
        match call {
            Call::Check { olds, news } => encode(provider.check(olds, news).await?),
            Call::Diff { id, olds, news } => encode(provider.diff(&id, olds, news).await?),
            Call::Create { news } => encode(provider.create(news).await?),
            Call::Read { id, olds } => encode(provider.read(&id, olds).await?),
            Call::Update { id, olds, news } => encode(provider.update(&id, olds, news).await?),
            Call::Delete { id, olds } => provider.delete(&id, olds).await.map(|()| json!({})),
        }
    }
}

fn encode(answer: impl Serialize) -> Result<Value> {
    Ok(serde_json::to_value(answer)?)
}
