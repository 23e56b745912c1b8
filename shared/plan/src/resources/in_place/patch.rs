//! Makes the patch for some properties of one resource.

use std::collections::BTreeSet;

use hotdrop_evaluate::{Properties, Value};
use hotdrop_protocol::release::Artifact;
use serde_json::Value as Json;

use super::{
    table::{FILE_SUFFIX, Row, has},
    values::{self, all},
};
use crate::{
    Model, Patch, Reason, ResourceUpdate, Wanted,
    resolver::{Gap, Resolver},
    resources::shape,
};

/// A resource of one of the table's types, as one release has it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub path: &'a str,
    pub resource_type: &'a str,
    pub row: &'a Row,
    pub properties: &'a Properties,
    pub model: &'a Model,
}

enum Given {
    Json(Json),
    File(Artifact),
}

impl Subject<'_> {
    /// `live` is what the resource was last given.
    pub fn update(
        &self,
        changed: &BTreeSet<String>,
        live: Subject<'_>,
        resolver: &mut Resolver<'_>,
    ) -> Result<ResourceUpdate, Gap> {
        if let Some(name) = self.row.not_with.iter().find(|name| self.has(name) || live.has(name)) {
            let predicate = format!("is not hotswapped in a resource that has `{name}`");
            return Err(Gap::blocked(Reason::UnsupportedProperty, predicate));
        }
        let identifier = self.identifier(resolver);
        let [mut patch, former] = values::both([
            self.patch(changed, live.properties, resolver),
            live.patch(&BTreeSet::new(), live.properties, resolver),
        ])?;
        let identifier = identifier?;
        if self.row.has_secret_id {
            patch.secrets.extend(identifier.rsplit('|').next().map(Into::into));
        }
        let update = ResourceUpdate::new(self.path, &identifier, Wanted::Patch(patch));
        Ok(ResourceUpdate { former: Some(Wanted::Patch(former)), ..update })
    }

    fn has(&self, name: &str) -> bool {
        self.properties.contains_key(name)
    }

    fn patch(
        &self,
        changed: &BTreeSet<String>,
        live: &Properties,
        resolver: &mut Resolver<'_>,
    ) -> Result<Patch, Gap> {
        let names: BTreeSet<_> = changed.iter().chain(&self.row.write_only).collect();
        let given =
            all(names.into_iter().map(|name| Ok((name, self.given(name, live, resolver)?))));
        let resource_type = self.resource_type.to_owned();
        let mut patch = Patch { resource_type, changed: changed.clone(), ..Patch::default() };
        for (name, given) in given? {
            match given {
                Some(Given::Json(json)) => patch.values.insert(name, json),
                Some(Given::File(file)) => patch.files.extend([(name.clone(), file)]),
                None => {}
            }
        }
        patch.secrets = values::secrets_in(&patch.values, self.model);
        Ok(patch)
    }

    fn given(
        &self,
        name: &str,
        live: &Properties,
        resolver: &mut Resolver<'_>,
    ) -> Result<Option<Given>, Gap> {
        let file_name = match has(&self.row.files, name) {
            true => format!("{name}{FILE_SUFFIX}"),
            false => name.to_owned(),
        };
        if file_name.ends_with(FILE_SUFFIX)
            && let Some(location) = self.properties.get(&file_name)
        {
            return values::file(location, self.model, resolver).map(Given::File).map(Some);
        }
        let Some(value) = self.properties.get(name) else { return Ok(None) };
        // A write-only property cannot be read back, so its live value cannot be kept.
        let live = live.get(name).filter(|_| !has(&self.row.write_only, name));
        Ok(values::keeping_unknowns(value, live, resolver)?.map(Given::Json))
    }

    fn identifier(&self, resolver: &mut Resolver<'_>) -> Result<String, Gap> {
        let id = resolver.physical_id(self.path)?;
        let parts = &self.row.identifier;
        if parts.is_empty() || (parts.len() > 1 && id.split('|').count() == parts.len()) {
            return Ok(id.to_owned());
        }
        let parts = parts.iter().map(|part| match part.as_str() {
            "Ref" => Ok(id.to_owned()),
            "RefEnd" => Ok(id.rsplit('/').next().unwrap_or(id).to_owned()),
            "Arn" => {
                let (kind, place) = (self.resource_type, &self.model.place);
                hotdrop_evaluate::attribute(kind, id, Some("Arn"), self.properties, place)
                    .ok_or_else(|| {
                        Gap::blocked(Reason::ValueUnknown, "needs an ARN that cannot be looked up")
                    })
            }
            _ => {
                let (name, default) = part.split_once('=').unwrap_or((part, ""));
                let value = self.properties.get(name).unwrap_or(&Value::Absent);
                shape::text_or(&resolver.known(value)?, default)
            }
        });
        Ok(all(parts)?.join("|"))
    }
}
