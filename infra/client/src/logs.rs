//! Reads the logs of a target's functions from CloudWatch, with the caller's own rights.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use hotdrop_cloud::{ErrorKind, functions::default_log_group};
use hotdrop_protocol::{
    ErrorCode, ResourcePath, Target,
    command::Command,
    report::{FunctionLog, LogGroups},
};
use jiff::Timestamp;
use serde::Serialize;

use crate::{Client, Error, Result, ask};

/// Streams are stored apart, so a line can turn up after later ones. Each read looks back this far.
const LATE_LINES_MS: i64 = 30_000;
/// The lowest limit that a region has for `FilterLogEvents`.
const READS_PER_SECOND: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub timestamp: Timestamp,
    pub logical_id: ResourcePath,
    pub stream: String,
    pub message: String,
}

pub struct Logs {
    sdk: aws_sdk_cloudwatchlogs::Client,
    target: Target,
    groups: Vec<Group>,
}

struct Group {
    name: String,
    functions: Vec<FunctionLog>,
    /// In milliseconds, as are the times in `seen`.
    from: i64,
    /// The events since `from` that have been answered, by id.
    seen: BTreeMap<String, i64>,
    has_been_read: bool,
}

pub async fn functions_of(client: &Client, target: &Target) -> Result<Vec<FunctionLog>> {
    let found: LogGroups = ask(client, &Command::LogGroups { target: target.clone() }).await?;
    Ok(found.functions)
}

impl Logs {
    /// `only` names one function, by its logical id or construct path.
    pub async fn open(
        client: &Client,
        target: &Target,
        only: Option<&str>,
        since: Timestamp,
    ) -> Result<Self> {
        let all = functions_of(client, target).await?;
        let is_meant = |function: &&FunctionLog| {
            only.is_none_or(|name| {
                function.logical_id == name || function.construct_path.as_deref() == Some(name)
            })
        };
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for function in all.iter().filter(is_meant) {
            groups.entry(function.log_group.clone()).or_default().push(function.clone());
        }
        if groups.is_empty() {
            let known: Vec<_> = all.iter().map(|function| function.logical_id.as_str()).collect();
            let message = match only {
                Some(name) => format!("{target} has no function {name:?}; it has {known:?}"),
                None => format!("{target} has no functions"),
            };
            return Err(Error::new(ErrorCode::UnknownLogicalId, message).about(target));
        }
        let from = since.as_millisecond();
        let group = |(name, functions)| Group {
            name,
            functions,
            from,
            seen: BTreeMap::new(),
            has_been_read: false,
        };
        Ok(Self {
            sdk: aws_sdk_cloudwatchlogs::Client::new(client.aws.config()),
            target: target.clone(),
            groups: groups.into_iter().map(group).collect(),
        })
    }

    pub fn functions(&self) -> impl Iterator<Item = &FunctionLog> {
        self.groups.iter().flat_map(|group| &group.functions)
    }

    /// The lines that no earlier call has answered, oldest first.
    pub async fn read_new(&mut self) -> Result<Vec<Line>> {
        let reads = self.groups.iter_mut().map(|group| group.read_new(&self.sdk, &self.target));
        let mut lines: Vec<_> = stream::iter(reads).buffered(READS_PER_SECOND).try_concat().await?;
        lines.sort_by_key(|line| line.timestamp);
        Ok(lines)
    }

    /// Takes over how far an earlier reader of the same target has read.
    pub fn continue_from(&mut self, earlier: Self) {
        for old in earlier.groups {
            if let Some(group) = self.groups.iter_mut().find(|group| group.name == old.name) {
                *group = Group { functions: std::mem::take(&mut group.functions), ..old };
            }
        }
    }

    /// How long to wait between two reads of all of these.
    pub fn pause_for<'a>(all: impl IntoIterator<Item = &'a Self>) -> Duration {
        let groups: usize = all.into_iter().map(|logs| logs.groups.len()).sum();
        Duration::from_secs(groups.div_ceil(READS_PER_SECOND) as u64)
    }
}

impl Group {
    async fn read_new(
        &mut self,
        sdk: &aws_sdk_cloudwatchlogs::Client,
        target: &Target,
    ) -> Result<Vec<Line>> {
        let request = sdk.filter_log_events().log_group_name(&self.name).start_time(self.from);
        let pages = request.into_paginator().send().try_collect().await;
        let pages = match pages.map_err(|error| hotdrop_aws::classify("FilterLogEvents", &error)) {
            // Lambda makes the group at the function's first run.
            Err(error) if error.kind == ErrorKind::NotFound => Vec::new(),
            Err(error) if error.kind == ErrorKind::Denied => {
                let hint = format!(
                    "`hotdrop access {target} --as viewer` prints a policy for the log groups that it has now"
                );
                return Err(Error::from(error).with_hint(hint));
            }
            // The next read covers the same time again.
            Err(error) if error.is_retryable() && self.has_been_read => return Ok(Vec::new()),
            pages => pages?,
        };
        self.has_been_read = true;
        let mut lines = Vec::new();
        for event in pages.iter().flat_map(|page| page.events()) {
            let (at, stream) = (
                event.timestamp().unwrap_or_default(),
                event.log_stream_name().unwrap_or_default(),
            );
            let is_new =
                self.seen.insert(event.event_id().unwrap_or_default().to_owned(), at).is_none();
            if let Some(function) = self.writer_of(stream).filter(|_| is_new) {
                lines.push(Line {
                    timestamp: Timestamp::from_millisecond(at).unwrap_or_default(),
                    logical_id: function.logical_id.clone(),
                    stream: stream.to_owned(),
                    message: event.message().unwrap_or_default().trim_end().to_owned(),
                });
            }
        }
        self.from = self.seen.values().map(|at| at - LATE_LINES_MS).fold(self.from, i64::max);
        self.seen.retain(|_, at| *at >= self.from);
        Ok(lines)
    }

    /// Other functions may share a group that a template names. Its streams then have their names.
    fn writer_of(&self, stream: &str) -> Option<&FunctionLog> {
        self.functions.iter().find(|function| {
            let name = &function.function_name;
            self.name == default_log_group(name) || stream.contains(&format!("/{name}["))
        })
    }
}
