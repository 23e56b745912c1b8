//! Finds where a template spells out the account or the region of its source.

use hotdrop_protocol::{
    build::{Scope, Tie},
    release::TemplateFile,
};
use hotdrop_template::Node;

use crate::installation::Installation;

/// A template that serves several accounts lists them in these.
const SECTIONS_OF_CHOICE: [&str; 5] = ["Parameters", "Mappings", "Conditions", "Rules", "Metadata"];

/// The first place for each kind of tie. No reason quotes the template, which may hold secrets.
pub fn in_file(installation: &Installation, file: &TemplateFile) -> Vec<Tie> {
    let root = hotdrop_template::parse(file.text.expose())
        .unwrap_or_else(|_| Node::string(file.text.expose()));
    let sections = root.entries().filter(|(name, _)| !SECTIONS_OF_CHOICE.contains(name));
    let mut texts = Vec::new();
    match root.get("Resources") {
        Some(_) => sections.for_each(|(_, section)| collect_texts(section, &mut texts)),
        None => collect_texts(&root, &mut texts),
    }
    let mut ties: Vec<Tie> = Vec::new();
    for (text, line) in texts {
        let account = &installation.account;
        let has_account = text.replace(&installation.drop_bucket, "").contains(account);
        let in_account = has_account.then(|| {
            (
                Scope::Account,
                format!("the account {account}; write `${{AWS::AccountId}}`, or use a parameter"),
            )
        });
        let region = &installation.region;
        let in_region = if text.contains(&format!(".dkr.ecr.{region}.")) {
            Some(format!(
                "an image in the registry of {region}; write `${{AWS::Region}}`, and replicate the image"
            ))
        } else {
            let has_assets = text.contains(&format!("-assets-${{AWS::AccountId}}-{region}"));
            has_assets.then(|| {
                format!("the asset bucket of {region}; synthesize the stack with no `env`")
            })
        };
        let in_region = in_region.map(|what| (Scope::Region, what));
        for (to, what) in in_region.into_iter().chain(in_account) {
            if ties.iter().all(|known| known.to != to) {
                ties.push(Tie { to, reason: format!("{}:{line} names {what}", file.name) });
            }
        }
    }
    ties
}

fn collect_texts<'n>(node: &'n Node, texts: &mut Vec<(&'n str, u32)>) {
    texts.extend(node.scalar_text().map(|text| (text, node.at.line)));
    let members = node.as_list().into_iter().flatten();
    for inner in members.chain(node.entries().map(|(_, value)| value)) {
        collect_texts(inner, texts);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ties_of(text: &str) -> Vec<(Scope, String)> {
        let installation = Installation {
            name: "hotdrop".into(),
            partition: "aws".into(),
            region: "eu-west-1".into(),
            account: "111122223333".into(),
            drop_bucket: "hotdrop-drop-111122223333-eu-west-1".into(),
            state_bucket: String::new(),
            execution_role: String::new(),
            providers: Vec::new(),
            hotswap_types: Vec::new(),
        };
        let ties =
            in_file(&installation, &TemplateFile { name: "t.yaml".into(), text: text.into() });
        ties.into_iter().map(|tie| (tie.to, tie.reason)).collect()
    }

    #[test]
    fn the_sources_account_and_region_tie_a_resource() {
        for (value, scope) in [
            ("arn:aws:iam::111122223333:role/app", Scope::Account),
            ("111122223333", Scope::Account),
            ("!Sub ${AWS::AccountId}.dkr.ecr.eu-west-1.amazonaws.com/web:7", Scope::Region),
            ("!Sub cdk-hnb659fds-assets-${AWS::AccountId}-eu-west-1", Scope::Region),
        ] {
            let ties = ties_of(&format!("Resources:\n  A:\n    B: {value}\n"));
            assert!(
                matches!(&ties[..], [(to, why)] if *to == scope && why.starts_with("t.yaml:3 ")),
                "{ties:?}"
            );
        }
    }

    #[test]
    fn the_drop_bucket_a_mapping_a_comment_and_a_third_partys_image_do_not() {
        let text = "# For 111122223333\nMappings: {Accounts: {dev: {Id: 111122223333}}}\nResources:\n  A:\n    \
                    Code: s3://hotdrop-drop-111122223333-eu-west-1/a.zip\n    \
                    Image: 906394416424.dkr.ecr.us-west-2.amazonaws.com/sidecar:1\n";
        assert_eq!(ties_of(text), []);
    }
}
