use hotdrop_evaluate::{Context, Error, Lookup, Place, Reference, Stack, Value, evaluate};

pub const EXTENSIONS: &str = "Transform: AWS::LanguageExtensions\n";

pub fn place(partition: &str, region: &str) -> Place {
    let some = |text: &str| Some(text.to_owned());
    Place { partition: some(partition), region: some(region), account: some("111122223333") }
}

pub fn context(parameters: &[(&str, &str)]) -> Context {
    Context {
        place: place("aws", "eu-west-1"),
        stack_name: Some("orders".into()),
        parameters: parameters.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        allow_missing_parameters: true,
        ..Context::default()
    }
}

pub fn try_stack(template: &str, context: &Context) -> Result<Stack, Error> {
    evaluate(&hotdrop_template::parse(template).expect("the test's template parses"), context)
}

pub fn stack(template: &str) -> Stack {
    try_stack(template, &context(&[])).expect("the template evaluates")
}

pub fn error(template: &str) -> String {
    try_stack(template, &context(&[])).expect_err("the template is refused").to_string()
}

/// A template with these sections, in which `It` has the expression as its property `Value`.
pub fn around(sections: &str, expression: &str) -> String {
    format!(
        "{sections}\nResources:\n  Queue: {{ Type: AWS::SQS::Queue }}\n  It:\n    \
         Type: Custom::It\n    Properties:\n      Value: {expression}\n"
    )
}

pub fn value_with(sections: &str, expression: &str, context: &Context) -> Value {
    let stack = try_stack(&around(sections, expression), context).expect("the template evaluates");
    stack.resources["It"].properties.get("Value").cloned().unwrap_or_default()
}

pub fn value_in(sections: &str, expression: &str) -> Value {
    value_with(sections, expression, &context(&[]))
}

pub fn value(expression: &str) -> Value {
    value_in("", expression)
}

/// Knows the queue and one export, and notes what it is asked.
#[derive(Default)]
pub struct Account {
    pub asked: Vec<String>,
}

impl Lookup for Account {
    fn resource(&mut self, reference: &Reference) -> Option<Value> {
        self.asked.push(reference.path.clone());
        match (reference.path.as_str(), reference.attribute.as_deref()) {
            ("Queue", None) => Some("https://sqs/1/jobs".into()),
            ("Queue", Some("Arn")) => Some("arn:aws:sqs:eu-west-1:1:jobs".into()),
            _ => None,
        }
    }

    fn export(&mut self, name: &str) -> Option<Value> {
        self.asked.push(name.to_owned());
        (name == "orders-subnets").then(|| "a,b".into())
    }
}
