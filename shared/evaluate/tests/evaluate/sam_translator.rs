//! Our lowering against what SAM's own translator made of the same templates: see `tests/sam/`.

use hotdrop_evaluate::{Enabled, Properties, Stack, evaluate};
use hotdrop_template::parse;

use crate::support::*;

struct Case {
    name: String,
    ours: Stack,
    /// The translated template, with hashes taken out of its ids.
    theirs: Stack,
    /// The hashed ids of `ApiVersion` and `Lib`.
    hashed_ids: [Option<String>; 2],
}

const HASHED: [&str; 2] = ["ApiVersion", "Lib"];

fn case(line: &str) -> Option<Case> {
    let record = parse(line).ok()?;
    let given = record.get("parameters")?.entries();
    let given: Vec<_> = given.filter_map(|(name, node)| Some((name, node.as_str()?))).collect();
    let resources = record.get_path(&["translated", "Resources"])?;
    let hashed_ids = HASHED.map(|prefix| {
        resources.entries().map(|(id, _)| id.to_owned()).find(|id| id.starts_with(prefix))
    });
    let mut unhashed = line.to_owned();
    for (prefix, id) in HASHED.iter().zip(&hashed_ids) {
        unhashed = unhashed.replace(id.as_deref().unwrap_or(prefix), prefix);
    }
    Some(Case {
        name: format!("{} {given:?}", record.get("name")?.as_str()?),
        ours: evaluate(record.get("template")?, &context(&given)).ok()?,
        theirs: evaluate(parse(&unhashed).ok()?.get("translated")?, &context(&given)).ok()?,
        hashed_ids,
    })
}

fn cases() -> Vec<Case> {
    let lines = include_str!("../sam/recorded.jsonl").lines();
    lines.map(|line| case(line).unwrap_or_else(|| panic!("cannot evaluate {line}"))).collect()
}

fn is_lowered(resource_type: &str) -> bool {
    let kind = resource_type.strip_prefix("AWS::Lambda::");
    matches!(kind, Some("Function" | "Version" | "Alias" | "LayerVersion"))
}

#[test]
fn lowered_resources_equal_the_translated_ones() {
    for Case { name, ours, theirs, .. } in cases() {
        let expected = theirs.resources.iter().filter(|(_, r)| is_lowered(&r.resource_type));
        assert_eq!(expected.clone().count(), ours.resources.len(), "{name}");
        for (id, expected) in expected {
            let lowered = &ours.resources[id];
            assert_eq!(lowered.resource_type, expected.resource_type, "{name}: {id}");
            assert_eq!(lowered.enabled, expected.enabled, "{name}: {id}");
            assert_eq!(lowered.properties, expected.properties, "{name}: {id}");
            assert_eq!(lowered.attributes, expected.attributes, "{name}: {id}");
        }
    }
}

#[test]
fn a_generation_differs_exactly_when_the_hashed_id_does() {
    let cases = cases();
    for (index, id) in HASHED.into_iter().enumerate() {
        let generation = |case: &Case| case.ours.resources.get(id)?.sam.clone()?.generation;
        for (one, other) in cases.iter().flat_map(|one| cases.iter().map(move |other| (one, other)))
        {
            let same_id = one.hashed_ids[index] == other.hashed_ids[index];
            let same_generation = generation(one) == generation(other);
            assert_eq!(same_generation, same_id, "{id}: {} and {}", one.name, other.name);
        }
    }
}

#[test]
fn a_change_to_any_other_generated_resource_shows_as_unmapped() {
    fn others(case: &Case) -> Vec<(&String, &Properties)> {
        let existing = case.theirs.resources.iter().filter(|(_, r)| r.enabled == Enabled::Yes);
        let others = existing.filter(|(_, resource)| !is_lowered(&resource.resource_type));
        others.map(|(id, resource)| (id, &resource.properties)).collect()
    }
    let cases = cases();
    for (one, other) in cases.iter().flat_map(|one| cases.iter().map(move |other| (one, other))) {
        let (function, other_function) = (&one.ours.resources["Api"], &other.ours.resources["Api"]);
        if function.unmapped == other_function.unmapped
            && function.enabled == other_function.enabled
        {
            assert_eq!(others(one), others(other), "{} and {}", one.name, other.name);
        }
    }
}
