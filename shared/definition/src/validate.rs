//! The rules that a definition's types cannot state.

use std::{fmt, ops::RangeInclusive};

use hotdrop_template::{Node, Position};

use crate::{Definition, LogFormat, PackageType};

const ENVIRONMENT_BYTES: usize = 4096;

/// Lambda refuses to have these set.
const RESERVED_VARIABLES: [&str; 17] = [
    "AWS_ACCESS_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_DEFAULT_REGION",
    "AWS_EXECUTION_ENV",
    "AWS_LAMBDA_FUNCTION_MEMORY_SIZE",
    "AWS_LAMBDA_FUNCTION_NAME",
    "AWS_LAMBDA_FUNCTION_VERSION",
    "AWS_LAMBDA_INITIALIZATION_TYPE",
    "AWS_LAMBDA_LOG_GROUP_NAME",
    "AWS_LAMBDA_LOG_STREAM_NAME",
    "AWS_LAMBDA_RUNTIME_API",
    "AWS_REGION",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECRET_KEY",
    "AWS_SESSION_TOKEN",
    "LAMBDA_RUNTIME_DIR",
    "LAMBDA_TASK_ROOT",
];

pub(crate) struct Fault {
    path: Vec<String>,
    message: String,
}

impl Fault {
    /// Where the field is, or else the nearest block around it.
    pub(crate) fn position(&self, root: &Node) -> Position {
        let mut node = root;
        for key in &self.path {
            node = node.get(key).unwrap_or(node);
        }
        node.at.max(Position::START)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path: String = self.path.join(".").chars().take(255).collect();
        write!(f, "`{}`: {}", path.escape_debug(), self.message)
    }
}

type Checked = Result<(), Fault>;

fn require(holds: bool, path: &[&str], message: impl fmt::Display) -> Checked {
    if holds {
        return Ok(());
    }
    let path = path.iter().map(|key| (*key).to_owned()).collect();
    Err(Fault { path, message: message.to_string() })
}

pub(crate) fn check(definition: &Definition, root: &Node, function_name: &str) -> Checked {
    plain_text(root, &[])?;
    require(
        definition.function_name.as_deref().is_none_or(|name| name == function_name),
        &["function_name"],
        format_args!("it is not the target's name; remove it, or write `{function_name}`"),
    )?;
    code(definition)?;
    package(definition)?;
    ranges(definition)?;
    arns(definition)?;
    network(definition)?;
    logging(definition)?;
    environment(definition, root)?;
    tags(definition)?;
    aliases(definition)
}

fn plain_text(node: &Node, path: &[&str]) -> Checked {
    let mut texts = node.as_str().into_iter().chain(path.last().copied());
    require(
        !texts.any(|text| text.contains("{{resolve:")),
        path,
        "only CloudFormation resolves a dynamic reference, and this function has no stack; \
         write the value, or read it when the function starts",
    )?;
    node.as_list().into_iter().flatten().try_for_each(|item| plain_text(item, path))?;
    node.entries().try_for_each(|(key, value)| plain_text(value, &[path, &[key]].concat()))
}

fn code(definition: &Definition) -> Checked {
    let fields = [
        ("filename", &definition.filename),
        ("image_uri", &definition.image_uri),
        ("s3_bucket", &definition.s3_bucket),
        ("s3_key", &definition.s3_key),
        ("s3_object_version", &definition.s3_object_version),
    ];
    let mut first: Option<&str> = None;
    for (field, value) in fields.into_iter().filter(|(_, value)| value.is_some()) {
        require(value.as_deref() != Some(""), &[field], "it is empty; fill it in, or remove it")?;
        let first = *first.get_or_insert(field);
        let message = format_args!("`{first}` names the code already; keep one of the two");
        require(first == field || first.starts_with("s3_"), &[field], message)?;
    }
    if let Some(field) = first.filter(|field| field.starts_with("s3_")) {
        require(definition.s3_bucket.is_some(), &[field], "`s3_bucket` is missing; add it")?;
        require(definition.s3_key.is_some(), &[field], "`s3_key` is missing; add it")?;
    }
    let Some(hash) = &definition.source_code_hash else { return Ok(()) };
    let (is_hash, form) = if definition.is_image() {
        (hash.len() == 64 && hash.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f')), "hex")
    } else {
        let digits = hash.strip_suffix('=').unwrap_or_default();
        (digits.len() == 43 && is_made_of(digits, "+/"), "base64")
    };
    require(is_hash, &["source_code_hash"], format_args!("write the code's SHA-256 in {form}"))
}

fn package(definition: &Definition) -> Checked {
    let is_image = definition.is_image();
    match definition.package_type {
        Some(PackageType::Image) => {
            require(is_image, &["package_type"], "`image_uri` is missing; add it")?;
        }
        Some(PackageType::Zip) => {
            require(!is_image, &["package_type"], "`image_uri` names an image; write `Image`")?;
        }
        None => {}
    }
    let zip_only = "a function that runs an image cannot have this key; remove it";
    for (field, value) in [("runtime", &definition.runtime), ("handler", &definition.handler)] {
        if is_image {
            require(value.is_none(), &[field], zip_only)?;
            continue;
        }
        let value = value.as_deref().unwrap_or_default();
        require(!value.is_empty(), &[field], "it is missing, and a zip needs it; add it")?;
        let fits = value.chars().count() <= 128 && !value.contains(char::is_whitespace);
        require(fits, &[field], "write at most 128 characters, with no spaces")?;
    }
    require(!is_image || definition.layers.is_empty(), &["layers"], zip_only)?;
    let message =
        "only a function that runs an image can have this key; remove it, or add `image_uri`";
    require(is_image || definition.image_config.is_none(), &["image_config"], message)
}

fn ranges(definition: &Definition) -> Checked {
    let within = |value: Option<i32>, path: &[&str], range: RangeInclusive<i32>| {
        let (least, most) = (range.start(), range.end());
        let message =
            format_args!("the value is out of range; write a whole number from {least} to {most}");
        require(value.is_none_or(|value| range.contains(&value)), path, message)
    };
    within(definition.memory_size, &["memory_size"], 128..=10_240)?;
    within(definition.timeout, &["timeout"], 1..=900)?;
    let storage = definition.ephemeral_storage.as_ref().map(|storage| storage.size);
    within(storage, &["ephemeral_storage", "size"], 512..=10_240)?;
    require(
        definition.reserved_concurrent_executions.is_none_or(|limit| limit >= -1),
        &["reserved_concurrent_executions"],
        "the value is out of range; write 0 or more, or -1 for no limit",
    )?;
    let description = definition.description.chars().count();
    require(description <= 256, &["description"], "it is too long; write at most 256 characters")?;
    require(definition.layers.len() <= 5, &["layers"], "there are too many; name at most 5")?;
    require(definition.architectures.len() <= 1, &["architectures"], "name only one")
}

fn arns(definition: &Definition) -> Checked {
    require(
        resource_of(&definition.role, "iam").is_some_and(|role| role.starts_with("role/")),
        &["role"],
        "write a role's ARN, such as `arn:aws:iam::123456789012:role/api`",
    )?;
    let is_layer_version = |arn: &String| {
        let parts: Vec<_> = resource_of(arn, "lambda").unwrap_or_default().split(':').collect();
        matches!(parts[..], ["layer", _, version] if version.parse::<u64>().is_ok())
    };
    let message = "write each layer's ARN, ending in its version number";
    require(definition.layers.iter().all(is_layer_version), &["layers"], message)?;
    let key = &definition.kms_key_arn;
    let is_key = key.is_empty() || resource_of(key, "kms").is_some();
    require(is_key, &["kms_key_arn"], "write a KMS key's ARN")?;
    let is_target = definition.dead_letter_config.as_ref().is_none_or(|config| {
        ["sqs", "sns"].iter().any(|service| resource_of(&config.target_arn, service).is_some())
    });
    require(is_target, &["dead_letter_config", "target_arn"], "write a queue's or a topic's ARN")
}

fn resource_of<'a>(arn: &'a str, service: &str) -> Option<&'a str> {
    match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", _, found, _, _, resource] if found == service => Some(resource),
        _ => None,
    }
}

fn network(definition: &Definition) -> Checked {
    let vpc = definition.vpc_config.clone().unwrap_or_default();
    let is_in_vpc = !vpc.subnet_ids.is_empty() || !vpc.security_group_ids.is_empty();
    let lists =
        [("subnet_ids", &vpc.subnet_ids, 16), ("security_group_ids", &vpc.security_group_ids, 5)];
    for (field, ids, most) in lists {
        let path = ["vpc_config", field];
        let message = "the list is empty; fill it, or empty both lists to use no VPC";
        require(!is_in_vpc || !ids.is_empty(), &path, message)?;
        require(ids.len() <= most, &path, format_args!("there are too many; name at most {most}"))?;
    }
    let Some(mount) = &definition.file_system_config else { return Ok(()) };
    require(is_in_vpc, &["file_system_config"], "a file system needs a VPC; add `vpc_config`")?;
    let is_arn = mount.arn.starts_with("arn:");
    require(is_arn, &["file_system_config", "arn"], "write an access point's ARN")?;
    let folder = mount.local_mount_path.strip_prefix("/mnt/").unwrap_or_default();
    let path = ["file_system_config", "local_mount_path"];
    require(is_made_of(folder, "-_."), &path, "write a folder in `/mnt/`, such as `/mnt/shared`")
}

fn logging(definition: &Definition) -> Checked {
    let Some(logging) = &definition.logging_config else { return Ok(()) };
    let is_json = logging.log_format == Some(LogFormat::Json);
    for (field, is_set) in [
        ("application_log_level", logging.application_log_level.is_some()),
        ("system_log_level", logging.system_log_level.is_some()),
    ] {
        let message = "a level needs `log_format: JSON`; add that, or remove the level";
        require(is_json || !is_set, &["logging_config", field], message)?;
    }
    require(
        logging
            .log_group
            .as_ref()
            .is_none_or(|name| name.len() <= 512 && is_made_of(name, "._/#-")),
        &["logging_config", "log_group"],
        "write 1 to 512 letters, digits and `._/#-`",
    )
}

fn environment(definition: &Definition, root: &Node) -> Checked {
    let variables = &definition.environment.variables;
    let nested = ["environment", "variables"];
    let block = if root.get_path(&nested).is_some() { &nested[..] } else { &nested[..1] };
    for name in variables.keys() {
        let is_name = name.len() >= 2
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && is_made_of(name, "_");
        let path = [block, &[name]].concat();
        // A mistyped `NAME=value` is read as a key, so only its line is given.
        require(is_name, &path, "").map_err(|fault| Fault {
            path: vec!["environment".to_owned()],
            message: format!(
                "the name on line {} is not a valid variable name; write a letter, then letters, \
                 digits and `_`",
                fault.position(root).line
            ),
        })?;
        let is_free = !RESERVED_VARIABLES.contains(&name.as_str());
        require(is_free, &path, "Lambda sets this variable itself; remove it")?;
    }
    let bytes = serde_json::json!(variables).to_string().len();
    let message = format_args!(
        "the variables take {bytes} bytes, and Lambda allows {ENVIRONMENT_BYTES}; shorten them"
    );
    require(bytes <= ENVIRONMENT_BYTES, &["environment"], message)
}

fn tags(definition: &Definition) -> Checked {
    require(definition.tags.len() <= 50, &["tags"], "there are too many; write at most 50")?;
    definition.tags.iter().try_for_each(|(key, value)| {
        let path = ["tags", key];
        let is_free = !key.to_ascii_lowercase().starts_with("aws:");
        require(is_free, &path, "keys that start with `aws:` are AWS's own; rename it")?;
        let fits = (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256;
        require(fits, &path, "write a key of 1 to 128 characters, and a value of at most 256")
    })
}

fn aliases(definition: &Definition) -> Checked {
    definition.aliases.0.iter().try_for_each(|name| {
        let is_name = name.len() <= 128
            && is_made_of(name, "-_")
            && !name.chars().all(|c| c.is_ascii_digit());
        let message = "write 1 to 128 letters, digits, `-` and `_`, and not only digits";
        require(is_name, &["aliases", name], message)
    })
}

/// Whether the text has something in it, and only letters, digits and these signs.
fn is_made_of(text: &str, signs: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
}
