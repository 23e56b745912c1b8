//! A hotswap ends where a change set of the same release ends.
//!
//! Generated releases go to two stacks in turn, one of which never hotswaps. `SEED=n` tries others.
//! Between releases, an artifact is overwritten in both stacks, or `$LATEST` is edited in one of them.

use fastrand::Rng;
use hotdrop_protocol::{function::Setting, report::State};
use serde_json::{Value, json};

use crate::harness::{Deployer, Stack, template::*};

const FUNCTIONS: [&str; 2] = ["Api", "Worker"];
const PAIRS_PER_SEED: usize = 5;

/// What each function of a release is made of.
#[derive(Clone, Default)]
struct Choices {
    build: u8,
    inline: bool,
    /// Counts how often other code has been uploaded under a build's key.
    overwrites: u8,
    properties: serde_json::Map<String, Value>,
    /// Counts the Versions so far.
    version: u32,
}

impl Choices {
    fn key(&self, id: &str) -> String {
        format!("artifacts/{id}{}.zip", self.build)
    }

    /// What the function answers as its build.
    fn label(&self, id: &str) -> String {
        format!("{id}{}-{}", self.build, self.overwrites)
    }
}

fn change(choices: &mut Choices, rng: &mut Rng) {
    let pick = |rng: &mut Rng, values: &[Value]| values[rng.usize(..values.len())].clone();
    for _ in 0..rng.usize(1..4) {
        let number = rng.u8(..3);
        let (property, value) = match rng.u8(..8) {
            0 => ("MemorySize", pick(rng, &[json!(128), json!("256"), json!(512)])),
            1 => ("Timeout", pick(rng, &[json!(3), json!({"Fn::If": ["Yes", 20, 30]})])),
            2 => ("Description", pick(rng, &[json!(""), json!({"Fn::Sub": "in ${AWS::Region}"})])),
            3 => ("EphemeralStorage", json!({"Size": 512 * (u32::from(number) + 1)})),
            4 => (
                "Tags",
                json!([{"Key": format!("key-{number}"), "Value": "v"}, {"Key": "same", "Value": number}]),
            ),
            5 => (
                "TracingConfig",
                pick(rng, &[json!({"Mode": "Active"}), json!({"Mode": "PassThrough"})]),
            ),
            6 => ("ReservedConcurrentExecutions", json!(5 + number)),
            _ => {
                let value = pick(
                    rng,
                    &[
                        json!(7),
                        json!(true),
                        json!({"Fn::Join": ["+", {"Ref": "Words"}]}),
                        json!({"Ref": "AWS::NoValue"}),
                    ],
                );
                (
                    "Environment",
                    json!({"Variables": {format!("APP_{number}"): value, "APP_SAME": "x"}}),
                )
            }
        };
        if rng.u8(..4) == 0 {
            choices.properties.remove(property);
        } else {
            choices.properties.insert(property.to_owned(), value);
        }
    }
    // A new Version always comes with new code, since CloudFormation refuses one of an unchanged function.
    if rng.u8(..4) > 0 {
        (choices.build, choices.inline) = (choices.build + 1, rng.u8(..3) == 0);
        choices.version += u32::from(rng.u8(..4) > 0);
    }
}

fn template(stack: &Stack, release: &[Choices]) -> Value {
    let mut template = aliased(&FUNCTIONS, &json!(null), "0");
    template["Parameters"] = json!({"Words": {"Type": "CommaDelimitedList", "Default": "a, b"}});
    template["Conditions"] = json!({"Yes": {"Fn::Equals": [1, "1"]}});
    for (id, choices) in FUNCTIONS.iter().zip(release) {
        let (key, build) = (choices.key(id), choices.label(id));
        let code = if choices.inline {
            json!({"ZipFile": source(&build)})
        } else {
            stack.upload(&key, package(&build));
            json!({"S3Bucket": stack.bucket(), "S3Key": format!("{}/{key}", stack.target)})
        };
        template = with_property(template, id, "Code", code);
        template["Resources"][id]["Properties"]
            .as_object_mut()
            .unwrap()
            .extend(choices.properties.clone());
        new_version(&mut template, id, &choices.version.to_string());
    }
    template
}

fn live_state(stack: &Stack) -> Vec<String> {
    let describe = |id: String| {
        let mut function = stack.function(&id);
        // It names the function, and the two stacks' differ.
        function.settings.retain(|setting| !matches!(setting, Setting::LoggingConfig(_)));
        let tags = function.tags.unwrap().into_iter().filter(|(key, _)| !key.starts_with("aws:"));
        format!(
            "{id}: {} {} {:?}",
            stack.call(&id),
            json!(function.settings),
            tags.collect::<Vec<_>>()
        )
    };
    FUNCTIONS.iter().flat_map(|id| [(*id).to_owned(), format!("{id}:live")]).map(describe).collect()
}

/// Uploads other code under the key that a function's template names, in both stacks.
fn overwrite(stacks: [&Stack; 2], id: &str, choices: &mut Choices) {
    choices.overwrites += 1;
    let build = choices.label(id);
    let drops = stacks.map(|stack| stack.upload(&choices.key(id), package(&build)));
    drops[0].succeeds_by("hotswap");
    drops[1].succeeds_by("change_set");
    assert_eq!(stacks.map(|stack| stack.serves(id)), [build.as_str(); 2]);
}

fn compare(default_seed: u64) {
    let offset = std::env::var("SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * 2);
    let seed = default_seed + offset;
    let (mut rng, deployer) = (Rng::with_seed(seed), Deployer::shared());
    let (hot, cold) =
        (deployer.stack(&format!("hot-{seed}")), deployer.stack(&format!("cold-{seed}")));
    cold.set_policy(json!({"strategy": "change-set"}));
    let mut release = vec![Choices::default(); FUNCTIONS.len()];
    hot.create(&template(&hot, &release));
    cold.create(&template(&cold, &release));
    let mut hotswaps = 0;
    for pair in 0..PAIRS_PER_SEED {
        let chosen = rng.usize(..FUNCTIONS.len());
        let edits = pair % 2 == 1;
        if !edits && !release[chosen].inline {
            overwrite([&hot, &cold], FUNCTIONS[chosen], &mut release[chosen]);
            assert_eq!(live_state(&hot), live_state(&cold), "seed {seed}, before pair {pair}");
        }
        for (index, choices) in release.iter_mut().enumerate() {
            if edits && index == chosen {
                // The release publishes a version without new code. The stack that is not edited
                // shows what that version must hold.
                let edited = if pair % 4 == 1 { &hot } else { &cold };
                edited.edit_code(FUNCTIONS[index], "by-hand");
                choices.properties.insert("MemorySize".to_owned(), json!(1024 + pair));
                choices.version += 1;
            } else {
                change(choices, &mut rng);
            }
        }
        let drops = [&hot, &cold].map(|stack| stack.drop_template(&template(stack, &release)));
        let route = drops[0].reaches(State::Succeeded)["route"].take();
        drops[1].succeeds_by("change_set");
        assert_ne!(route, "change_set", "seed {seed}, pair {pair}");
        hotswaps += usize::from(route == "hotswap");
        assert_eq!(live_state(&hot), live_state(&cold), "seed {seed}, pair {pair}");
    }
    assert!(hotswaps > PAIRS_PER_SEED / 2);

    // The settle has to create a Version of a function whose `$LATEST` has been edited.
    for dropped in [&hot, &cold].map(|stack| stack.drop_code("Api", "last")) {
        dropped.reaches(State::Succeeded);
    }
    hot.edit_code("Api", "by-hand");
    let caller = hot.caller("Api");
    hot.ok("settle", &[]);
    caller.assert_served(&["last"]);
    assert_eq!(live_state(&hot), live_state(&cold), "seed {seed}, settled");
}

#[test]
fn the_first_seed_ends_the_same_both_ways() {
    compare(0);
}

#[test]
fn the_second_seed_ends_the_same_both_ways() {
    compare(1);
}
