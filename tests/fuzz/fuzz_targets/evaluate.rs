//! Any template is evaluated or refused, online and offline, and its values can be resolved.
//! Writing its loops out first changes nothing.

#![no_main]

use hotdrop_evaluate::{
    Context, Lookup, Place, Properties, Reference, Stack, Value, evaluate, expand_loops, resolve,
};

struct Echo;

impl Lookup for Echo {
    fn resource(&mut self, reference: &Reference) -> Option<Value> {
        Some(format!("arn:{},1", reference.path).into())
    }

    fn export(&mut self, name: &str) -> Option<Value> {
        Some(name.into())
    }

    fn pseudo(&mut self, _stack: &str, _name: &str) -> Option<Value> {
        Some("a".into())
    }
}

fn properties(stack: &Stack) -> Vec<(&String, &Properties)> {
    stack.resources.iter().map(|(id, resource)| (id, &resource.properties)).collect()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(template) = hotdrop_template::parse(text) else { return };
    let offline = Context { allow_missing_parameters: true, ..Context::default() };
    let place = Place {
        partition: Some("aws".into()),
        region: Some("eu-west-1".into()),
        account: Some("111122223333".into()),
    };
    let online = Context { place, path: "Child".into(), ..offline.clone() };

    for context in [offline, online] {
        let Ok(stack) = evaluate(&template, &context) else { continue };
        for value in stack.resources.values().flat_map(|resource| resource.properties.values()) {
            assert!(!value.is_absent());
            let resolved = resolve(value, &mut Echo);
            assert!(!value.is_known() || resolved == *value);
        }
        if stack.unknown_macros.is_empty() {
            let expanded = expand_loops(&template, &context).expect("its loops are certain");
            let again = evaluate(&expanded, &context).expect("it evaluated before");
            assert_eq!(properties(&again), properties(&stack));
        }
    }
});
