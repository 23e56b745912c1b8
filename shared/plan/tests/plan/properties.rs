//! What holds for every template, tried on seeded random ones.

use std::{collections::BTreeMap, time::Instant};

use fastrand::Rng;
use hotdrop_plan::{Facts, FunctionChange, Plan, Variable};
use hotdrop_protocol::plan::Route;
use serde_json::{Map, Value as Json, json};

use crate::{describe::described, support::*};

const SEEDS: u64 = 300;

/// Each property, with the values to choose from. `null` leaves it out.
fn choices() -> Json {
    let tag = |key, value| json!({"Key": key, "Value": value});
    json!({
        "Code": [{"S3Key": "a.zip"}, {"S3Key": "b.zip"}, inline("one")["Code"], inline("two")["Code"]],
        "Runtime": ["python3.13", "python3.14", "nodejs22.x"],
        "Handler": ["index.one", "index.two"],
        "Architectures": [null, ["arm64"]],
        "Description": [null, "text", {"Fn::Sub": "${AWS::StackName} ${Stage}"}],
        "MemorySize": [null, 256, 512],
        "Timeout": [null, 10],
        "EphemeralStorage": [null, {"Size": 1024}],
        "TracingConfig": [null, {"Mode": "Active"}],
        "DeadLetterConfig": [null, {"TargetArn": {"Fn::GetAtt": ["Queue", "Arn"]}}],
        "LoggingConfig": [null, {"LogFormat": "JSON"}, {"LogFormat": "JSON", "SystemLogLevel": "WARN"}, {"LogGroup": "logs"}],
        "VpcConfig": [null, {"SubnetIds": ["a", "b"], "SecurityGroupIds": ["g"]}],
        "ReservedConcurrentExecutions": [null, 0, 5],
        "Layers": [null, ["a"], ["b", "a"]],
        "Tags": [null, [tag("a", "1")], [tag("a", "2"), tag("b", "")], [tag("b", "1"), tag("c", "1")]],
        "Environment": [
            null,
            {"Variables": {"A": 1, "URL": {"Ref": "Queue"}}},
            {"Variables": {"A": {"Ref": "Stage"}, "URL": {"Ref": "Queue"}}},
            {"Variables": {"B": {"Fn::ImportValue": "far"}}},
        ],
    })
}

/// Two templates that differ in some of their function's properties, and perhaps in a default.
fn pair(rng: &mut Rng) -> [Json; 2] {
    let mut sides = [Map::new(), Map::new()];
    for (name, values) in choices().as_object().unwrap() {
        let first = rng.choice(values.as_array().unwrap()).unwrap();
        let second =
            if rng.u8(..4) == 0 { rng.choice(values.as_array().unwrap()).unwrap() } else { first };
        sides[0].insert(name.clone(), first.clone());
        sides[1].insert(name.clone(), second.clone());
    }
    sides.map(|properties| {
        let sections = json!({
            "Parameters": {"Stage": {"Type": "String", "Default": rng.choice(["dev", "prod"])}},
            "Conditions": {"Always": {"Fn::Equals": ["a", "a"]}},
        });
        let version = *rng.choice(&["V1", "V2"]).unwrap();
        patch(&set(&aliased("a.zip", version), "Api", properties.into()), sections)
    })
}

/// The same template in other words, as JSON or as YAML with short tags.
fn respell(template: &Json, rng: &mut Rng) -> String {
    let defaults = json!({
        "Timeout": 3, "MemorySize": 128, "Description": "", "Architectures": ["x86_64"], "PackageType": "Zip",
        "Layers": [], "Tags": [], "Environment": {"Variables": {}}, "TracingConfig": {"Mode": "PassThrough"},
        "EphemeralStorage": {"Size": 512}, "LoggingConfig": {"LogFormat": "Text"}, "SnapStart": {"ApplyOn": "None"},
    });
    let mut template = template.clone();
    let properties = template["Resources"]["Api"]["Properties"].as_object_mut().unwrap();
    for (name, default) in defaults.as_object().unwrap().iter().filter(|_| rng.bool()) {
        properties.entry(name).or_insert(default.clone());
    }
    for (name, value) in properties {
        *value = respell_value(name, value, rng);
        if rng.u8(..4) == 0 {
            *value = json!({"Fn::If": ["Always", value, rng.u32(..)]});
        }
    }
    let template = shuffled(&template, rng);
    if rng.bool() {
        return template.to_string();
    }
    let sections = template.as_object().unwrap().iter();
    sections.map(|(name, section)| format!("{name}: {}\n", yaml(section))).collect()
}

fn respell_value(name: &str, value: &Json, rng: &mut Rng) -> Json {
    match value {
        Json::Number(number) if rng.bool() => number.to_string().into(),
        Json::String(text) if rng.u8(..4) == 0 && !name.starts_with("Fn::") => {
            json!({"Fn::Join": ["", [text, ""]]})
        }
        Json::Array(items) if matches!(name, "Tags" | "SubnetIds") => {
            let mut items = items.clone();
            rng.shuffle(&mut items);
            items.into()
        }
        Json::Object(members) => match (value["Ref"].as_str(), value["Fn::GetAtt"].as_array()) {
            (Some(name), _) => json!({"Fn::Sub": format!("${{{name}}}")}),
            (_, Some(parts)) => {
                json!({"Fn::GetAtt": format!("{}.{}", parts[0].as_str().unwrap(), parts[1].as_str().unwrap())})
            }
            _ => Json::Object(
                members
                    .iter()
                    .map(|(name, value)| (name.clone(), respell_value(name, value, rng)))
                    .collect(),
            ),
        },
        _ => value.clone(),
    }
}

fn shuffled(value: &Json, rng: &mut Rng) -> Json {
    let Some(members) = value.as_object() else { return value.clone() };
    let mut members: Vec<_> =
        members.iter().map(|(name, value)| (name.clone(), shuffled(value, rng))).collect();
    rng.shuffle(&mut members);
    Json::Object(members.into_iter().collect())
}

fn yaml(value: &Json) -> String {
    match value {
        Json::Array(items) => {
            format!("[{}]", items.iter().map(yaml).collect::<Vec<_>>().join(", "))
        }
        Json::Object(members) => match members.iter().next() {
            Some((key, argument))
                if (key == "Ref" || key.starts_with("Fn::")) && !argument.is_object() =>
            {
                format!("!{} {}", key.trim_start_matches("Fn::"), yaml(argument))
            }
            _ => {
                let members: Vec<_> = members
                    .iter()
                    .map(|(key, value)| format!("\"{key}\": {}", yaml(value)))
                    .collect();
                format!("{{{}}}", members.join(", "))
            }
        },
        _ => value.to_string(),
    }
}

/// Without what depends on the order and the lines of the file.
fn essence(old: &impl Source, new: &impl Source) -> Plan {
    let (mut plan, _) = planned_with(old, new, Facts::new());
    plan.report.changes.sort_by(|a, b| a.logical_id.cmp(&b.logical_id));
    plan.report.changes.iter_mut().for_each(|change| change.location = None);
    plan
}

#[test]
fn a_template_equals_itself_however_it_is_spelt() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let [template, _] = pair(&mut rng);
        let respelt = respell(&template, &mut rng);
        check_offline(&template, &template, "noop");
        check_offline(&template, &respelt.as_str(), "noop");
        check(&template, &respelt.as_str(), "noop");
    }
}

#[test]
fn respelling_changes_no_plan() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let [old, new] = pair(&mut rng);
        let [old_respelt, new_respelt] = [&old, &new].map(|template| respell(template, &mut rng));
        let plan = essence(&old, &new);
        assert_eq!(essence(&old_respelt.as_str(), &new_respelt.as_str()), plan, "seed {seed}");
        assert_eq!(
            hotdrop_plan::diff(&old.release(), &new.release()).unwrap().route,
            plan.report.route,
            "seed {seed}"
        );
    }
}

/// Does to `live` what Lambda would.
fn apply(live: &mut FunctionChange, change: FunctionChange) {
    live.code = change.code.or(live.code.take());
    live.layers = change.layers.or(live.layers.take());
    for setting in change.settings {
        let slot = live.settings.iter_mut().find(|slot| slot.property() == setting.property());
        *slot.unwrap() = setting;
    }
    if let Some(variables) = change.environment {
        let before = live.environment.take().unwrap();
        let after = variables.into_iter().map(|(name, variable)| match variable {
            Variable::Keep { .. } => (name.clone(), before[&name].clone()),
            Variable::Set(_) => (name, variable),
        });
        live.environment = Some(after.collect());
    }
    live.set_tags.retain(|key, _| !change.remove_tags.contains(key));
    live.set_tags.extend(change.set_tags);
}

#[test]
fn a_swap_leaves_the_function_as_the_new_release_describes_it() {
    let mut routes = BTreeMap::new();
    for seed in 0..SEEDS {
        let [old, new] = pair(&mut Rng::with_seed(seed));
        let plan = essence(&old, &new);
        *routes.entry(plan.report.route).or_insert(0) += 1;
        let mut live = described(&old).remove(0).change;
        plan.swap.functions.into_iter().for_each(|change| apply(&mut live, change));
        assert_eq!(live, described(&new).remove(0).change, "seed {seed}");
        check(&new, &new, "noop");
    }
    assert!(
        routes[&Route::Hotswap] > SEEDS / 2 && !routes.contains_key(&Route::ChangeSet),
        "{routes:?}"
    );
}

#[test]
fn time_grows_linearly_with_the_number_of_resources() {
    let seconds = |functions: usize| {
        let [old, new] = [("a.zip", "V1"), ("b.zip", "V2")].map(|(key, version)| {
            let one = with_layer(&aliased(key, version), key)["Resources"].to_string();
            let copies = (0..functions).flat_map(|index| {
                let numbered = ["Api", "Live", version]
                    .iter()
                    .fold(one.clone(), |text, id| text.replace(id, &format!("{id}N{index}")));
                serde_json::from_str::<Map<_, _>>(&numbered).unwrap()
            });
            json!({"Resources": copies.collect::<Map<_, _>>()}).completed()
        });
        let once = || {
            let start = Instant::now();
            assert_eq!(planned_with(&old, &new, Facts::new()).0.swap.aliases.len(), functions);
            start.elapsed().as_secs_f64()
        };
        once().min(once()).min(once())
    };
    // Linear is 16, and quadratic 256. The gap allows for a busy machine.
    let ratio = seconds(960) / seconds(60);
    assert!(ratio < 80.0, "{ratio}");
}
