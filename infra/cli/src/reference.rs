//! Holds the help to its rules, and `docs/commands.md` to the help.

use clap::{Arg, Command, CommandFactory, Parser};

use crate::args::Arguments;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");

const INTRODUCTION: &str = "\
# Commands

<!-- `make docs` writes this page from infra/cli/src/args.rs. -->

`hotdrop help <command>` prints the same. [The command in a terminal](terminal.md) covers progress, colours,
credentials and exit codes.
";

/// `hotdrop` itself, and then each command below it.
fn commands() -> Vec<Command> {
    fn with_children(command: &Command) -> Vec<Command> {
        let children = command.get_subcommands().filter(|child| child.get_name() != "help");
        std::iter::once(command.clone()).chain(children.flat_map(with_children)).collect()
    }
    let mut root = Arguments::command();
    root.build();
    with_children(&root)
}

fn name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

fn one_line(text: Option<impl ToString>) -> String {
    text.map(|text| text.to_string().replace('\n', " ")).unwrap_or_default()
}

/// The words before the examples, and the examples.
fn after_help(command: &Command) -> (String, Vec<String>) {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (words, examples) = text.split_once("Examples:\n").unwrap_or_default();
    (words.to_owned(), examples.lines().map(|line| line.trim().to_owned()).collect())
}

fn argument_row(argument: &Arg) -> String {
    let default = match argument.get_default_values() {
        [value] if argument.get_action().takes_values() => {
            format!(". By default, `{}`", value.to_string_lossy())
        }
        _ => String::new(),
    };
    format!("| `{argument}` | {}{default} |\n", one_line(argument.get_help()))
}

fn table(heading: &str, rows: impl Iterator<Item = String>) -> String {
    match rows.collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("\n| {heading} | meaning |\n|---|---|\n{rows}"),
    }
}

fn page() -> String {
    let commands = commands();
    let (root, commands) = commands.split_first().unwrap();
    let mut page = format!("{INTRODUCTION}\n{}\n", after_help(root).0.trim_end());
    let index = commands.iter().map(|command| {
        let (name, about) = (name(command), one_line(command.get_about()));
        format!("| [`{name}`](#{}) | {about} |\n", name.replace(' ', "-"))
    });
    page += &table("command", index);
    page += "\n## Global options\n";
    page += &table("option", root.get_arguments().filter(|a| a.is_global_set()).map(argument_row));
    for command in commands {
        let usage = command.clone().render_usage().to_string();
        let usage = usage.trim_start_matches("Usage: ");
        let (words, examples) = after_help(command);
        let arguments =
            command.get_arguments().filter(|a| !a.is_global_set() && a.get_id() != "help");
        page += &format!(
            "\n## `{}`\n\n{}.\n\n{words}```text\n{usage}\n```\n{}\n```sh\n{}\n```\n",
            name(command),
            one_line(command.get_about()),
            table("argument", arguments.map(argument_row)),
            examples.join("\n"),
        );
    }
    page
}

#[test]
fn the_command_reference_is_that_of_this_build() {
    if std::env::var_os("WRITE_DOCS").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    let published = std::fs::read_to_string(PAGE).unwrap_or_default();
    assert!(published == page(), "docs/commands.md is stale: run `make docs`");
}

#[test]
fn help_fits_80_columns_and_explains_every_argument() {
    for mut command in commands() {
        let help = command.render_help().to_string();
        let long: Vec<_> = help.lines().filter(|line| line.chars().count() > 80).collect();
        assert!(long.is_empty(), "{}: {long:#?}", name(&command));
        for argument in command.get_arguments() {
            assert!(argument.get_help().is_some(), "{} {argument}", name(&command));
        }
    }
}

#[test]
fn every_command_has_examples_that_parse() {
    for command in commands() {
        let (_, examples) = after_help(&command);
        assert!(!examples.is_empty(), "{} has none", name(&command));
        for example in examples {
            assert!(example.starts_with(name(&command)), "{example}");
            // A description or a redirection may follow.
            let words = example.split(' ').take_while(|word| !["", ">"].contains(word));
            if let Err(error) = Arguments::try_parse_from(words) {
                panic!("{example}: {error}");
            }
        }
    }
}
